PLAIN_TESTS += test/scripts/distribution_test.sh test/scripts/runner_test.sh
EXTRA_DIST += test/scripts/distribution_test.sh test/scripts/runner_test.sh
