#!/bin/bash
# The test runner must count every way of failing, and the layer check must be able to fail.
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

# run_program BODY: runs a stand-in for a GoogleTest program as the only test.
run_program() {
  printf '#!/bin/sh\n%s\n' "$1" >program && chmod +x program
  echo 'plain program' >tests.list
  JOBS=1 "$SLUICE_SOURCE_DIR/scripts/run-tests" .
}
pass='echo "[       OK ] A.One (0 ms)"'
end='echo "[==========] 2 tests from 1 test suite ran. (0 ms total)"'

expect_output '^1 passed, 0 failed$' run_program "$pass; $end"
expect_output '^1 passed, 0 failed, 1 skipped$' \
  run_program "$pass; echo '[  SKIPPED ] A.Two (0 ms)'; $end"
expect_failure '^1 passed, 1 failed$' run_program "$pass
  echo '[  FAILED  ] A.Two/0, where GetParam() = 4 (1 ms)'; $end
  echo '[  FAILED  ] A.Two/0, where GetParam() = 4'; exit 1"
expect_failure '^1 passed, 1 failed$' run_program "$pass; kill -KILL \$\$"
expect_failure '^1 passed, 1 failed$' run_program "$pass; exit 0"
expect_failure '^1 passed, 1 failed$' run_program "$pass; $end; exit 23" # as after a leak
TEST_TIMEOUT=0.1 expect_failure '^0 passed, 1 failed$' run_program 'sleep 100'
expect_failure '^0 passed, 0 failed$' run_program "$end"

# check_include FOLDER HEADER
check_include() {
  rm -rf src && mkdir -p "src/$1" && echo "#include \"$2\"" >"src/$1/file.cpp"
  "$SLUICE_SOURCE_DIR/scripts/check-layers" src
}
expect_output '^$' check_include link wire/message.hpp
expect_failure 'link may not include protocol/peer.hpp' check_include link protocol/peer.hpp
expect_failure 'may not' check_include cli bmi/state.hpp
expect_failure 'may not' check_include soft base/log.hpp
expect_failure 'may not' check_include cli soft/device.hpp
expect_failure 'may not' check_include base ../link/link.hpp
