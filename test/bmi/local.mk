check_PROGRAMS += test/bmi-tests
PLAIN_TESTS += test/bmi-tests
THREADED_TESTS += test/bmi-tests
test_bmi_tests_SOURCES = \
  test/bmi/fake_method.cpp test/bmi/fake_method.hpp \
  test/bmi/operation_test.cpp \
  test/bmi/setup_test.cpp
test_bmi_tests_LDFLAGS = $(RUN_IN_PLACE)
test_bmi_tests_LDADD = libbmi-core.la $(GTEST_MAIN_LIBS)
