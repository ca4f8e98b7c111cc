preload_scripts = test/preload/added_methods_test.sh test/preload/take_over_test.sh
PLAIN_TESTS += $(preload_scripts)
EXTRA_DIST += $(preload_scripts) test/preload/load.c test/preload/mock_bmi.c test/preload/mock_core.c

# Libtool makes a shared library only of what has a folder to be installed in.
check_LTLIBRARIES += test/libmock-orangefs.la
test_libmock_orangefs_la_SOURCES = test/preload/mock_orangefs.cpp test/preload/mock_orangefs.hpp
test_libmock_orangefs_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_PROGRAMS += test/host-test
DEVICE_TESTS += test/host-test
test_host_test_SOURCES = test/preload/host_test.cpp test/method/pending_cancel.cpp \
  test/method/socket.cpp
test_host_test_LDFLAGS = $(RUN_IN_PLACE)
test_host_test_LDADD = libsluice.la $(GTEST_MAIN_LIBS)
EXTRA_test_host_test_DEPENDENCIES = test/libmock-orangefs.la

include test/progress/local.mk
