# The product as its users meet it: the BMI_* calls, in real processes.
api_rig_sources = \
  test/method/buffer.cpp test/method/buffer.hpp \
  test/method/fixture.cpp test/method/fixture.hpp \
  test/method/node.cpp test/method/node.hpp \
  test/method/process.cpp test/method/process.hpp \
  test/method/socket.cpp test/method/socket.hpp
method_test_sources = $(api_rig_sources) \
  test/method/transfer_test.cpp
EXTRA_DIST += $(method_test_sources)

check_PROGRAMS += test/api-tests
DEVICE_TESTS += test/api-tests
THREADED_TESTS += test/api-tests
nodist_test_api_tests_SOURCES = units/method_test.cpp
test_api_tests_LDFLAGS = $(RUN_IN_PLACE)
test_api_tests_LDADD = libsluice-bmi.la libsluice.la $(RDMACM_LIBS) $(VERBS_LIBS) $(GTEST_MAIN_LIBS)
