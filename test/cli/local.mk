check_PROGRAMS += test/cli-tests
cli_tests_sources = test/cli/checker_test.cpp test/cli/text_test.cpp
nodist_test_cli_tests_SOURCES = units/cli_tests.cpp
test_cli_tests_LDFLAGS = $(RUN_IN_PLACE)
test_cli_tests_LDADD = $(sluice_LDADD) $(GTEST_MAIN_LIBS)

check_PROGRAMS += test/sabotaged-sluice
test_sabotaged_sluice_SOURCES = $(sluice_SOURCES) test/cli/saboteur.cpp
test_sabotaged_sluice_LDFLAGS = $(RUN_IN_PLACE)
test_sabotaged_sluice_LDADD = $(sluice_LDADD)

cli_plain_scripts = \
  test/cli/output_test.sh test/cli/process_test.sh test/cli/profiles_test.sh \
  test/cli/sabotage_test.sh test/cli/usage_test.sh
cli_device_scripts = \
  test/cli/faults_test.sh test/cli/overload_test.sh test/cli/perf_test.sh test/cli/stress_test.sh \
  test/cli/windows_test.sh
PLAIN_TESTS += test/cli-tests $(cli_plain_scripts)
DEVICE_TESTS += $(cli_device_scripts)
EXTRA_DIST += $(cli_tests_sources) test/cli/lib.sh $(cli_plain_scripts) $(cli_device_scripts)

check_PROGRAMS += test/admin-tests
admin_tests_sources = \
  test/cli/doctor_config_test.cpp test/cli/doctor_subnets_test.cpp test/cli/stat_test.cpp
nodist_test_admin_tests_SOURCES = units/admin_tests.cpp
test_admin_tests_LDFLAGS = $(RUN_IN_PLACE)
test_admin_tests_LDADD = $(sluice_LDADD) $(GTEST_MAIN_LIBS)

admin_plain_scripts = \
  test/cli/event_dump_test.sh test/cli/health_test.sh test/cli/keys_test.sh \
  test/cli/manual_test.sh test/cli/rails_test.sh test/cli/stat_prometheus_test.sh
admin_device_scripts = \
  test/cli/doctor_faults_test.sh test/cli/doctor_full_test.sh test/cli/doctor_test.sh \
  test/cli/stat_test.sh
PLAIN_TESTS += test/admin-tests $(admin_plain_scripts)
DEVICE_TESTS += $(admin_device_scripts)
EXTRA_DIST += $(admin_tests_sources) $(admin_plain_scripts) $(admin_device_scripts) \
  test/cli/alerts.yml test/cli/doctor_kernel_faults.sh
