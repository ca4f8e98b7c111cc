#!/bin/bash
# With log=debug, the line about a failed connection is followed by the last events on it.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"
export SLUICE_TEST_DEVICE=soft

# Takes PID FILTER.
shows() { sluice stat --json -i 100ms "$1" 2>/dev/null | jq -es ".[0].processes[0] | $2" >/dev/null; }

# Takes LEVEL. Kills a server for whose messages a client waits; the client's log is in LEVEL.txt.
lose_a_server() {
  address=$(free_address)
  start_sluice "server-$1.txt" perf --listen "$address"
  local server=$started
  await "the server" grep -qs Serving "server-$1.txt"
  SLUICE_OPTIONS=log=$1 start_sluice "$1.txt" perf --connect "$address" --case bandwidth \
    --size 1M --iterations 1000000000
  await "traffic" shows "$started" '.counters.messages_received > 100'
  kill -STOP "$server"
  await "the client to wait" shows "$started" '.per_second.messages_received == 0'
  kill -KILL "$server"
  if wait "$started"; then fail "the client has not noticed: $(<"$1.txt")"; fi
  grep -q "the connection with ${address#ib://} on soft_mlx5_0 failed" "$1.txt" || fail "$(<"$1.txt")"
}

lose_a_server info
if grep 'ms before' info.txt; then fail "events are listed below log=debug"; fi

lose_a_server debug
grep -A32 'the connection with .* failed' debug.txt | grep "${address#ib://}: .* ms before: " >events.txt
[[ $(wc -l <events.txt) == 32 ]] || fail "32 events do not follow the failure: $(<debug.txt)"
grep -qE 'received a message of type [0-9]+, [0-9]+ bytes$' events.txt || fail "$(<events.txt)"
sed -nE 's/.*requests up to ([0-9]+) of.*/\1/p' events.txt | sort -cn || fail "out of order: $(<events.txt)"
