ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir) -DFMT_HEADER_ONLY
AM_CXXFLAGS = -std=c++20 -pthread -fvisibility=hidden -fvisibility-inlines-hidden \
  -Wall -Wextra -Wconversion

bin_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
noinst_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
pkginclude_HEADERS = include/sluice.h
EXTRA_DIST =
CLEANFILES =
TESTS =

include src/engine.mk
include src/soft/local.mk
include src/bmi/local.mk
include src/preload/local.mk
include src/cli/local.mk

include test/engine.mk
include test/soft/local.mk
include test/bmi/local.mk
include test/cli/local.mk
