ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir) $(BUNDLED_CPPFLAGS) -DFMT_HEADER_ONLY
# -fno-plt saves a jump in each call to the C library, of which each test call makes three.
AM_CXXFLAGS = -std=c++20 -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt \
  -Wall -Wextra -Wconversion

bin_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
noinst_PROGRAMS =
EXTRA_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
pkginclude_HEADERS = include/bmi.h include/bmi-types.h include/sluice.h
noinst_HEADERS = src/host/abi.hpp src/unit.hpp
EXTRA_DIST = LICENSE
CLEANFILES = $(EXTRA_PROGRAMS)

# A test is a GoogleTest program or a script (*.sh), in one of the first two lists.
PLAIN_TESTS =
# These use libibverbs: the soft adapter's in `make check`, the real one in `make check-device`.
DEVICE_TESTS =
# Those of the above that are also run under ThreadSanitizer.
THREADED_TESTS =

# Tests are linked to run in place, without libtool's wrapper scripts.
RUN_IN_PLACE = -no-install
GTEST_MAIN_LIBS = -lgtest_main $(GTEST_LIBS)

# units/NAME.cpp includes the files listed in NAME_sources. Compiled together they take a quarter
# of the time.
units/%.cpp: Makefile
	@$(MKDIR_P) units && printf '#include "%s"\n' src/unit.hpp $(filter %.cpp,$($*_sources)) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
.PRECIOUS: units/%.cpp
CLEANFILES += units/*.cpp

include src/engine.mk
include src/bmi/local.mk
include src/preload/local.mk
include src/cli/local.mk
include man/local.mk
include packaging/local.mk

if BUILD_SOFT
include src/soft/local.mk
endif

if BUILD_CONFORMANCE
include test/soft/conformance.mk
endif

if BUILD_TESTS
include test/engine.mk
include test/fuzz/local.mk
include test/soft/local.mk
include test/simulation/local.mk
include test/bmi/local.mk
include test/method/local.mk
include test/cli/local.mk
include test/preload/local.mk
include test/install/local.mk
include test/orangefs/local.mk
include test/scripts/local.mk
endif

if BUILD_BENCHMARKS
include bench/local.mk
endif

include scripts/local.mk

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = pkgconfig/sluice.pc pkgconfig/sluice-bmi.pc

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/client.c examples/server.c examples/example.h

EXTRA_DIST += .gitignore README.md doc

# The loader finds libraries in /usr/local/lib only through its cache.
refresh_loader_cache = test -n "$(DESTDIR)" || test "$$(id -u)" != 0 || PATH=$$PATH:/sbin ldconfig
install-exec-hook:
	-$(refresh_loader_cache)
uninstall-hook:
	-$(refresh_loader_cache)
