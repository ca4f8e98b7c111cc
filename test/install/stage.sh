# shellcheck shell=bash
# Points pkg-config and the loader at the tree that `make all-tests` installs.
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

stage=$SLUICE_BUILD_DIR/stage
libdir=$(dirname "$(find "$stage" -name libsluice.so)")
export PKG_CONFIG_SYSROOT_DIR=$stage PKG_CONFIG_LIBDIR=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
SLUICE_SOFT_LIBRARY=$libdir/libsluice-soft.so

# compile CC|CXX ARGUMENT...: with the build's compiler and sanitizers, and pkg-config's flags.
compile() {
  local compiler flags
  read -ra compiler <<<"$(make_variable "$1") $(make_variable CFLAGS)"
  read -ra flags <<<"$(pkg-config --cflags --libs sluice-bmi)"
  "${compiler[@]}" -Wall -Wextra -Werror "${@:2}" "${flags[@]}"
}
