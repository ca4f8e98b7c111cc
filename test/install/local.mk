PLAIN_TESTS += test/install/abi_test.sh test/install/drop_ins_test.sh test/install/moved_test.sh
DEVICE_TESTS += test/install/examples_test.sh
EXTRA_DIST += test/install/abi.txt test/install/abi_test.sh test/install/examples_test.sh \
  test/install/check-drop-ins test/install/drop_ins_test.sh test/install/layout.c \
  test/install/stage.sh test/install/moved_test.sh
