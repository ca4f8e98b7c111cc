# Part of test/api-tests.
connect_test_sources = \
  test/connect/cable_test.cpp \
  test/connect/cabling_test.cpp \
  test/connect/device_test.cpp \
  test/connect/patience_test.cpp \
  test/connect/port_choice_test.cpp \
  test/connect/process_test.cpp \
  test/connect/recovery_test.cpp \
  test/connect/relay.hpp \
  test/connect/resource_test.cpp \
  test/connect/setup_test.cpp \
  test/connect/soft_controls.hpp \
  test/connect/stranger_test.cpp
resume_test_sources = \
  test/connect/guest.cpp test/connect/guest.hpp \
  test/connect/impostor_test.cpp \
  test/connect/membership_test.cpp \
  test/connect/outage_test.cpp \
  test/connect/rails_test.cpp \
  test/connect/recording.hpp \
  test/connect/slow_command_test.cpp \
  test/connect/resume_test.cpp \
  test/connect/traffic.cpp test/connect/traffic.hpp \
  test/connect/verbs_tap.cpp test/connect/verbs_tap.hpp
