# The product as its users meet it: the BMI_* calls, in real processes.
api_rig_sources = \
  test/method/buffer.cpp test/method/buffer.hpp \
  test/method/fixture.cpp test/method/fixture.hpp \
  test/method/node.cpp test/method/node.hpp \
  test/method/pending_cancel.cpp test/method/pending_cancel.hpp \
  test/method/process.cpp test/method/process.hpp \
  test/method/socket.cpp test/method/socket.hpp
method_test_sources = \
  test/memory/backlog_test.cpp \
  test/method/address_test.cpp \
  test/method/bad_input_test.cpp \
  test/method/buffer_ownership_test.cpp \
  test/method/info_test.cpp \
  test/method/operation_test.cpp \
  test/method/thread_test.cpp \
  test/method/transfer_test.cpp
include test/connect/local.mk
EXTRA_DIST += $(api_rig_sources) $(method_test_sources) $(connect_test_sources) \
  $(resume_test_sources)

check_LTLIBRARIES += test/libapi-rig.la
nodist_test_libapi_rig_la_SOURCES = units/api_rig.cpp

check_PROGRAMS += test/api-tests
DEVICE_TESTS += test/api-tests
THREADED_TESTS += test/api-tests
nodist_test_api_tests_SOURCES = units/method_test.cpp units/connect_test.cpp units/resume_test.cpp
test_api_tests_LDFLAGS = $(RUN_IN_PLACE)
test_api_tests_LDADD = test/libapi-rig.la test/libsoft-rig.la libsluice-bmi.la libsluice.la \
  $(RDMACM_LIBS) $(VERBS_LIBS) $(GTEST_MAIN_LIBS)

# Apart, since it replaces operator new.
check_PROGRAMS += test/shortage-tests
DEVICE_TESTS += test/shortage-tests
test_shortage_tests_SOURCES = test/method/shortage_test.cpp test/support/heap_faults.cpp
test_shortage_tests_LDFLAGS = $(RUN_IN_PLACE)
test_shortage_tests_LDADD = $(test_api_tests_LDADD)

check_PROGRAMS += test/exchange-test
DEVICE_TESTS += test/exchange-test
test_exchange_test_SOURCES = test/method/exchange_test.cpp test/method/socket.cpp
test_exchange_test_LDFLAGS = $(RUN_IN_PLACE)
test_exchange_test_LDADD = libsluice-bmi.la libsluice.la $(GTEST_MAIN_LIBS)

check_PROGRAMS += test/interposer-test
DEVICE_TESTS += test/interposer-test
test_interposer_test_SOURCES = test/method/interposer_test.cpp test/method/own_server.hpp \
  test/method/socket.cpp
test_interposer_test_LDFLAGS = $(RUN_IN_PLACE)
test_interposer_test_LDADD = libsluice-bmi.la libsluice.la $(GTEST_MAIN_LIBS)

check_PROGRAMS += test/narrow-host-test
DEVICE_TESTS += test/narrow-host-test
test_narrow_host_test_SOURCES = test/connect/narrow_host_test.cpp test/method/socket.cpp
test_narrow_host_test_LDFLAGS = $(RUN_IN_PLACE)
test_narrow_host_test_LDADD = libsluice-bmi.la libsluice.la $(GTEST_MAIN_LIBS)
