simulation_rig_sources = \
  test/simulation/buffer.cpp test/simulation/buffer.hpp \
  test/simulation/call.cpp test/simulation/call.hpp \
  test/simulation/cluster.cpp test/simulation/cluster.hpp \
  test/simulation/coverage.hpp \
  test/simulation/dial.cpp test/simulation/dial.hpp \
  test/simulation/faults.cpp test/simulation/faults.hpp \
  test/simulation/ledger.cpp test/simulation/ledger.hpp \
  test/simulation/node.cpp test/simulation/node.hpp test/simulation/node_program.cpp \
  test/simulation/plan.cpp test/simulation/plan.hpp \
  test/simulation/proofs.cpp test/simulation/proofs.hpp \
  test/simulation/random.hpp \
  test/simulation/scenario.cpp test/simulation/scenario.hpp \
  test/simulation/violation.hpp \
  test/simulation/wire_tap.cpp test/simulation/wire_tap.hpp \
  test/simulation/workload.cpp test/simulation/workload.hpp \
  test/simulation/world.hpp \
  test/support/heap_faults.cpp test/support/heap_faults.hpp
EXTRA_DIST += $(simulation_rig_sources)

check_LTLIBRARIES += test/libsimulation.la
nodist_test_libsimulation_la_SOURCES = units/simulation_rig.cpp
test_libsimulation_la_LIBADD = libengine.la libsoft.la

check_PROGRAMS += test/simulate
test_simulate_SOURCES = test/simulation/main.cpp
test_simulate_LDFLAGS = $(RUN_IN_PLACE)
test_simulate_LDADD = test/libsimulation.la

PLAIN_TESTS += test/simulation/bugs_test.sh
EXTRA_DIST += test/simulation/bugs_test.sh test/simulation/bugs

protocol_test_sources = \
  test/protocol/adapter_test.cpp \
  test/protocol/early_copy_test.cpp \
  test/protocol/exchange_test.cpp \
  test/protocol/age_test.cpp \
  test/protocol/fairness_test.cpp \
  test/protocol/futility_test.cpp \
  test/protocol/hostile_peer.cpp test/protocol/hostile_peer.hpp \
  test/protocol/hostile_test.cpp \
  test/protocol/native_exchange_test.cpp \
  test/protocol/race_test.cpp \
  test/protocol/rails_test.cpp \
  test/protocol/read_ahead_test.cpp \
  test/protocol/recovery_test.cpp \
  test/protocol/released_test.cpp \
  test/protocol/resume_test.cpp \
  test/protocol/scene.cpp test/protocol/scene.hpp \
  test/protocol/shortage_test.cpp \
  test/protocol/times_test.cpp \
  test/protocol/traffic_test.cpp \
  test/simulation/seeds_test.cpp
EXTRA_DIST += $(protocol_test_sources)

check_PROGRAMS += test/protocol-tests
nodist_test_protocol_tests_SOURCES = units/protocol_test.cpp
test_protocol_tests_LDFLAGS = $(RUN_IN_PLACE)
test_protocol_tests_LDADD = test/libsimulation.la $(GTEST_MAIN_LIBS)
PLAIN_TESTS += test/protocol-tests
