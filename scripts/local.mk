EXTRA_DIST += dev scripts .ci .clang-format .clang-tidy test/.clang-tidy test/lib.sh
EXTRA_DIST += $(wildcard $(srcdir)/bench/*.py $(srcdir)/bench/*.sh) bench/files.cpp

tests.list: Makefile
	$(AM_V_GEN){ for test in $(DEVICE_TESTS); do echo "device $$test"; done; \
	  for test in $(PLAIN_TESTS); do echo "plain $$test"; done; \
	  for test in $(THREADED_TESTS); do echo "threaded $$test"; done; } >$@
CLEANFILES += tests.list

# Some tests use an installed tree. Installing relinks libraries in place, so it comes last.
stage.stamp: Makefile $(lib_LTLIBRARIES) $(bin_PROGRAMS) $(noinst_PROGRAMS) $(check_LTLIBRARIES) \
  $(check_PROGRAMS) $(suiteexec_PROGRAMS) \
  $(pkginclude_HEADERS) $(pkgconfig_DATA) $(serverdropin_DATA) $(dist_examples_DATA)
	$(AM_V_GEN)rm -rf stage; \
	  $(MAKE) $(AM_MAKEFLAGS) install DESTDIR="$(abs_builddir)/stage" >$@.log 2>&1 || \
	  { cat $@.log; exit 1; }
	$(AM_V_at)mv $@.log $@
CLEANFILES += stage.stamp

# For lint.
units.list: $(filter units/%,$(SOURCES))
	$(AM_V_GEN)printf '%s\n' $(sort $^) >$@
CLEANFILES += units.list

.PHONY: product all-tests threaded-tests check-device
product: $(lib_LTLIBRARIES) $(bin_PROGRAMS)
all-tests: stage.stamp tests.list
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
	rm -rf stage test-logs
