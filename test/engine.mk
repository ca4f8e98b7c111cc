# The engine's parts each by itself.
parts_test_sources = \
  test/adapter/port_readings_test.cpp \
  test/adapter/receive_queue_test.cpp \
  test/base/address_test.cpp \
  test/base/keys_test.cpp \
  test/base/options_test.cpp \
  test/base/utilities_test.cpp \
  test/connect/address_round_test.cpp \
  test/connect/crowd_test.cpp \
  test/connect/key_exchange_test.cpp \
  test/connect/pairing_test.cpp \
  test/connect/turnstile_test.cpp \
  test/connect/workers_test.cpp \
  test/link/bulk_write_test.cpp \
  test/link/credits_test.cpp \
  test/link/life_test.cpp \
  test/link/send_window_test.cpp \
  test/memory/buffer_list_test.cpp \
  test/memory/pool_test.cpp \
  test/memory/registration_test.cpp \
  test/host/turn_taking_test.cpp \
  test/progress/futex_test.cpp \
  test/progress/attendance_test.cpp \
  test/progress/spin_test.cpp \
  test/protocol/gaps_test.cpp \
  test/protocol/match_table_test.cpp \
  test/session/outage_test.cpp \
  test/session/replay_log_test.cpp \
  test/session/pace_test.cpp \
  test/session/routes_test.cpp \
  test/support/manual_clock.hpp \
  test/support/key_files.hpp \
  test/support/links.hpp \
  test/support/property.hpp \
  test/verbs/policy_test.cpp \
  test/verbs/port_test.cpp \
  test/wire/handshake_test.cpp \
  test/wire/hex.hpp \
  test/wire/message_test.cpp \
  test/wire/rails_test.cpp \
  test/wire/recorded_test.cpp \
  test/wire/released.hpp \
  test/wire/released_test.cpp
EXTRA_DIST += $(parts_test_sources)

check_PROGRAMS += test/parts-tests
nodist_test_parts_tests_SOURCES = units/parts_test.cpp
test_parts_tests_LDFLAGS = $(RUN_IN_PLACE)
test_parts_tests_LDADD = libengine.la libsoft.la $(RAPIDCHECK_LIBS) $(GTEST_MAIN_LIBS)
PLAIN_TESTS += test/parts-tests
