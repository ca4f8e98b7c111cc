#!/bin/bash
# configure and ./dev speak of the packages of the system at hand. The systems here are stand-ins.
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

export OS_RELEASE=$PWD/os-release
be() { printf 'ID="%s"\nID_LIKE="%s"\nVERSION_ID="%s"\n' "$@" >"$OS_RELEASE"; }
configure() {
  "$SLUICE_SOURCE_DIR/configure" --disable-{tests,benchmarks,conformance,dependency-tracking} --without-bundled \
    CXXFLAGS=-O0 "$@"
}

be rocky 'rhel centos fedora' 8.10
expect_failure 'needs GCC 11 or Clang 19' configure CXX=false
grep -q 'dnf install gcc-toolset-13-gcc-c++' <<<"$output" || fail "no compiler was named: $output"

be almalinux 'rhel centos fedora' 9.4
mkdir -p old/fmt && echo '#define FMT_VERSION 60201' >old/fmt/format.h
expect_failure 'needs libev 4, fmt 8.1 or later\.$' configure CPPFLAGS=-Iold EV_LIBS=-lnone
grep -q 'dnf install libev-devel fmt-devel ' <<<"$output" || fail "other packages were named: $output"
expect_failure 'need the soft adapter' configure --disable-soft --enable-tests

# rpm has only make, and sudo runs its command.
mkdir bin
# shellcheck disable=SC2016
{
  echo '[ "$3" = make ]' >bin/rpm
  echo 'echo "dnf $*" >&2' >bin/dnf
  echo '[ "$1" = -p ] || exec "$@"' >bin/sudo
}
sed -i '1i #!/bin/sh' bin/* && chmod +x bin/*
# shellcheck disable=SC2016
require() { PATH=$PWD/bin:$PATH bash -c '. "$0/scripts/lib.sh" && require_packages "$@"' "$SLUICE_SOURCE_DIR" "$@"; }

expect_output '^dnf install -qy gcc-c\+\+ rdma-core-devel json-devel cli11-devel$' \
  require g++ make libibverbs-dev librdmacm-dev nlohmann-json3-dev libcli11-dev
expect_output '^$' require make
expect_failure 'needs Debian, for its package lintian' require make lintian
be fedora '' 42 && expect_output '^dnf install -qy gcc-c\+\+$' require g++
be rhel fedora 8.6 && expect_output '^dnf install -qy gcc-toolset-13-gcc-c\+\+$' require g++
be arch '' '' && expect_output 'equivalents of the Debian packages g\+\+ make$' require g++ make
