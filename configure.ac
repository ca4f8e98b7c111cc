AC_PREREQ([2.69])
AC_INIT([Sluice], [0.2.0], [], [sluice])
AC_CONFIG_SRCDIR([include/sluice.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
AC_LANG([C++])

. "$srcdir/scripts/distribution.sh"

AC_ARG_WITH([bundled],
  [AS_HELP_STRING([--without-bundled], [use the system's header-only libraries, not a release tarball's])])
AS_IF([test "$with_bundled" != no && test -d "$srcdir/bundled/include"],
      [BUNDLED_CPPFLAGS="-isystem $srcdir/bundled/include"],
      [test "$with_bundled" = yes], [AC_MSG_ERROR([only a release tarball has bundled libraries])])
AC_SUBST([BUNDLED_CPPFLAGS])

AC_ARG_WITH([systemdsystemunitdir],
  [AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
                  [put the drop-ins for OrangeFS's units there, where they take effect])])
AS_CASE([$with_systemdsystemunitdir],
  [yes], [AC_MSG_ERROR([--with-systemdsystemunitdir needs a folder, such as /etc/systemd/system])],
  [''|no], [with_systemdsystemunitdir='${datadir}/sluice/systemd'])
AC_SUBST([dropindir], [$with_systemdsystemunitdir])

AC_ARG_ENABLE([soft], [AS_HELP_STRING([--disable-soft], [leave out the soft adapter, and so the tests and benchmarks])],
              [], [enable_soft=yes])
AM_CONDITIONAL([BUILD_SOFT], [test "$enable_soft" != no])
AS_IF([test "$enable_soft" = no], [
  AS_IF([test "$enable_tests" = yes || test "$enable_benchmarks" = yes],
        [AC_MSG_ERROR([the tests and benchmarks need the soft adapter; leave out --disable-soft])])
  enable_tests=no enable_benchmarks=no
])

saved_CPPFLAGS=$CPPFLAGS saved_CXXFLAGS=$CXXFLAGS
CPPFLAGS="$BUNDLED_CPPFLAGS -DFMT_HEADER_ONLY $CPPFLAGS" CXXFLAGS="-std=c++20 $CXXFLAGS"
missing= missing_packages=

SLUICE_NEED_HEADER([GCC 11 or Clang 19, or later], [g++], [coroutine],
                   [__clang_major__ >= 19 || (!defined __clang__ && __GNUC__ >= 11)])
toolset=$(gcc_toolset)
SLUICE_STOP_IF_MISSING([Sluice], [${toolset:+
Then run: source /opt/rh/$toolset/enable}])

SLUICE_NEED_HEADER([64-bit Linux with glibc 2.28 or later], [], [features.h],
                   [__linux__ && __LP64__ && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 28)])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([Sluice needs $missing])])

AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dladdr1], [dl])

SLUICE_NEED([libibverbs of rdma-core 35 or later], [libibverbs-dev], [#include <infiniband/verbs.h>],
            [VERBS_LIBS], [-libverbs], [ibv_is_fork_initialized()])
SLUICE_NEED([librdmacm], [librdmacm-dev], [#include <rdma/rdma_cma.h>],
            [RDMACM_LIBS], [-lrdmacm], [rdma_establish(nullptr)])
SLUICE_NEED([libev 4], [libev-dev], [#include <ev.h>], [EV_LIBS], [-lev], [ev_run(ev_loop_new(0), 0)])
SLUICE_NEED([libsodium], [libsodium-dev], [#include <sodium.h>], [SODIUM_LIBS], [-lsodium], [return sodium_init()])
missing_libraries=$missing
SLUICE_NEED_HEADER([fmt 8.1 or later], [libfmt-dev], [fmt/format.h], [FMT_VERSION >= 80100])
SLUICE_NEED_HEADER([tl::expected 1.0 or later], [libexpected-dev], [tl/expected.hpp],
                   [TL_EXPECTED_VERSION_MAJOR >= 1])
SLUICE_NEED_HEADER([Boost 1.74 or later], [libboost-dev], [boost/version.hpp], [BOOST_VERSION >= 107400])
SLUICE_NEED_HEADER([CLI11 2.1 or later], [libcli11-dev], [CLI/Version.hpp],
                   [CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 201])
SLUICE_NEED_HEADER([nlohmann-json 3.11 or later], [nlohmann-json3-dev], [nlohmann/json_fwd.hpp],
                   [NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR >= 311])
hint=
test "$missing" = "$missing_libraries" || hint="
Where the system's header-only libraries are too old, build a release tarball, which brings its own."
SLUICE_STOP_IF_MISSING([Sluice], [$hint])

SLUICE_OPTIONAL([tests], [BUILD_TESTS], [
  SLUICE_NEED([GoogleMock 1.11 or later], [libgmock-dev], [#include <gmock/gmock.h>],
              [GTEST_LIBS], [-lgmock -lgtest], [testing::GTEST_FLAG(brief) = true])
  SLUICE_NEED([RapidCheck], [librapidcheck-dev], [#include <rapidcheck/Random.h>],
              [RAPIDCHECK_LIBS], [-lrapidcheck], [rc::Random().next()])
])
SLUICE_OPTIONAL([benchmarks], [BUILD_BENCHMARKS], [
  SLUICE_NEED([Google Benchmark], [libbenchmark-dev], [#include <benchmark/benchmark.h>],
              [BENCHMARK_LIBS], [-lbenchmark], [benchmark::RunSpecifiedBenchmarks()])
])
AS_IF([test "$enable_tests" = yes], [enable_conformance=yes])
SLUICE_OPTIONAL([conformance], [BUILD_CONFORMANCE], [
  SLUICE_NEED([GoogleTest 1.11 or later], [libgtest-dev], [#include <gtest/gtest.h>],
              [CONFORMANCE_LIBS], [-lgtest_main -lgtest], [testing::GTEST_FLAG(brief) = true])
], [conformance checks])

CPPFLAGS=$saved_CPPFLAGS CXXFLAGS=$saved_CXXFLAGS

AC_CONFIG_FILES([Makefile pkgconfig/sluice.pc pkgconfig/sluice-bmi.pc])
AC_OUTPUT

AC_MSG_NOTICE([soft adapter: $enable_soft])
AC_MSG_NOTICE([tests: $enable_tests])
AC_MSG_NOTICE([conformance checks, for sluice doctor --full: $enable_conformance])
AC_MSG_NOTICE([benchmarks: $enable_benchmarks])
