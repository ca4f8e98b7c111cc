PLAIN_TESTS += test/scripts/runner_test.sh
EXTRA_DIST += test/scripts/runner_test.sh
