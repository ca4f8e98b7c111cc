# shellcheck shell=bash
# For test scripts, which scripts/run-tests starts in an empty directory.
set -euo pipefail

fail() { echo "${0##*/}:${BASH_LINENO[-2]}: $*" >&2 && exit 1; }
skip() { echo "$*" && exit 77; }

# Runs a program on the device under test.
on_device() {
  if [[ $SLUICE_TEST_DEVICE == soft ]]; then LD_PRELOAD=$SLUICE_SOFT_LIBRARY "$@"; else "$@"; fi
}

# These take REGEX COMMAND..., and leave both of the command's streams in $output.
expect_output() {
  output=$("${@:2}" 2>&1) || fail "${*:2} exited with status $?: $output"
  grep -qE -e "$1" <<<"$output" || fail "${*:2} did not print '$1' but: $output"
}
expect_failure() {
  if output=$("${@:2}" 2>&1); then fail "${*:2} succeeded: $output"; fi
  grep -qE -e "$1" <<<"$output" || fail "${*:2} did not print '$1' but: $output"
}

# Prints a variable of the build's Makefile, such as CC or CFLAGS.
make_variable() { sed -n "s/^$1 = //p" "$SLUICE_BUILD_DIR/Makefile"; }
