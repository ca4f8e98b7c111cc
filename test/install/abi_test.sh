#!/bin/bash
# Holds fixed what installed programs depend on. A line of abi.txt may be added in any release;
# changing or removing one needs a new soname.
# shellcheck source=test/install/stage.sh
. "$SLUICE_SOURCE_DIR/test/install/stage.sh"

here=$SLUICE_SOURCE_DIR/test/install
runtime='^lib(c|m|stdc\+\+|gcc_s|pthread|dl|[a-z]+san)\.so|^ld-|^ld64'

describe() {
  echo "$1"
  readelf -d "$libdir/$1" | sed -nE 's/.*\(SONAME\).*\[(.*)\]/  soname \1/p'
  readelf -d "$libdir/$1" | sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p' | { grep -vE "$runtime" || :; } |
    LC_ALL=C sort | sed -E 's/(libsodium.so).*/\1/; s/^/  needs /' # Its number differs by system.
  nm -D --defined-only "$libdir/$1" | awk '$2 != "A" { print "  exports " $3 }' | LC_ALL=C sort
}
for library in libsluice.so libsluice-bmi.so libsluice-preload.so; do describe $library; done >abi.txt
diff -u "$here/abi.txt" abi.txt || fail "the libraries' interfaces have changed"

# A host's symbols must be optional, or the library would not load into other programs.
for library in libsluice.so libsluice-preload.so; do
  ! nm -D --undefined-only "$libdir/$library" | grep -E ' U (bmi_|BMI_|_*gossip_)' ||
    fail "$library cannot be loaded without OrangeFS"
done

compile CC -std=c11 -pedantic -o as-c "$here/layout.c"
compile CXX -std=c++11 -pedantic -o as-cxx -x c++ "$here/layout.c"
version=$(pkg-config --modversion sluice)
expect_output "^$version BMI_EPIPE$" ./as-c
expect_output "^$version BMI_EPIPE$" ./as-cxx
