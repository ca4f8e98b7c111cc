#!/bin/bash
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

command -v systemd-analyze >/dev/null || skip "systemd-analyze is not installed"
cp -a "$SLUICE_BUILD_DIR/stage" tree
drop_in=$(find tree -path '*/orangefs-client.service.d/sluice.conf')
folder=${drop_in%/*/*}
check() { "$SLUICE_SOURCE_DIR/test/install/check-drop-ins" tree "${folder#tree}"; }

complaints=$(systemd-analyze verify --man=no "$(find tree -name sluice-stat.timer)" 2>&1)
[[ $complaints != *sluice-stat* ]] || fail "$complaints"

check
echo 'LimitMEMLOCK=plenty' >>"$drop_in"
expect_failure 'Failed to parse' check
