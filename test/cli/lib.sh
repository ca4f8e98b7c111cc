# shellcheck shell=bash
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

sluice() { on_device "$SLUICE" "$@"; }

# Takes FILTER ARGUMENT...: runs sluice with --json, and demands that jq's filter is true of it.
expect_json() {
  sluice "${@:2}" --json >result.json || fail "sluice ${*:2} exited with status $?"
  jq -e "$1" result.json >/dev/null || fail "sluice ${*:2}: not true that $1 in $(<result.json)"
}

# Takes STATUS REGEX COMMAND...
expect_status() {
  local status=0
  "${@:3}" >output.txt 2>&1 || status=$?
  [[ $status == "$1" ]] || fail "${*:3} exited with status $status, not $1: $(<output.txt)"
  grep -qE -e "$2" output.txt || fail "${*:3} did not print '$2' but: $(<output.txt)"
}

# Takes WHAT COMMAND..., and repeats the command until it succeeds.
await() {
  local deadline=$((SECONDS + 120))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "gave up waiting for $1"
    sleep 0.05
  done
}

# Runs sluice in the background, with its output in FILE, and leaves its process id in $started.
start_sluice() {
  local preload=
  [[ $SLUICE_TEST_DEVICE != soft ]] || preload=$SLUICE_SOFT_LIBRARY
  : >"$1" # Or the caller could read an earlier process's words before this one has opened it.
  LD_PRELOAD=$preload "$SLUICE" "${@:2}" >"$1" 2>&1 &
  # shellcheck disable=SC2034
  started=$!
  trap 'kill -KILL $(jobs -p) 2>/dev/null || true' EXIT
}

# An address on this host at which nothing listens.
free_address() { sluice perf --case latency --size 1 --iterations 1 --json | jq -r .address; }
