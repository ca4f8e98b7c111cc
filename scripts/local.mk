EXTRA_DIST += dev scripts .ci .clang-format .clang-tidy test/.clang-tidy test/lib.sh

tests.list: Makefile
	$(AM_V_GEN){ for test in $(DEVICE_TESTS); do echo "device $$test"; done; \
	  for test in $(PLAIN_TESTS); do echo "plain $$test"; done; \
	  for test in $(THREADED_TESTS); do echo "threaded $$test"; done; } >$@
CLEANFILES += tests.list

.PHONY: product all-tests threaded-tests check-device
product: $(lib_LTLIBRARIES) $(bin_PROGRAMS)
all-tests: product $(check_LTLIBRARIES) $(check_PROGRAMS) tests.list
threaded-tests: product $(THREADED_TESTS) tests.list

if BUILD_TESTS
check-local: all-tests
	$(srcdir)/scripts/run-tests .
check-device: all-tests
	$(srcdir)/scripts/run-tests --real-device .
else
check-local check-device:
	@echo "configure left the tests out; --enable-tests says what they need" >&2; exit 1
endif

clean-local:
	rm -rf test-logs
