#!/bin/bash
# An installed tree works wherever it lies, with no help from the loader's cache or path.
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"
unset LD_LIBRARY_PATH

cp -a "$SLUICE_BUILD_DIR/stage" moved
sluice=$(find "$PWD/moved" -path '*/bin/sluice')
expect_output '^PASSED' "$sluice" stress --soft --clients 1 --count 1
expect_output "$PWD/moved/.*/libsluice\.so" "$sluice" run cat /proc/self/maps
