#!/bin/bash
# The conformance suite in the profiles other than the default.
. "$SLUICE_SOURCE_DIR/test/lib.sh"

for profile in tavor cxgb4 rxe; do
    SLUICE_SOFT=profile=$profile SLUICE_TEST_DEVICE=soft \
        on_device "$SLUICE_BUILD_DIR/test/conformance" --gtest_brief=1 ||
        fail "the $profile profile does not conform"
done
