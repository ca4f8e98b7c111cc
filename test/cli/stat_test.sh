#!/bin/bash
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

address=$(free_address)
start_sluice server.txt perf --listen "$address" --send-queue 1
server=$started
await "the server" grep -q Serving server.txt
expect_json ".processes | length == 1 and (.[0] | .pid == $server and .scheme == \"ib\" and
  .counters.pinned_bytes > 0 and .peers == [] and .waits_for == [])" stat --since-start "$server"
expect_status 0 'No budget holds transfers back' sluice stat --since-start "$server"

# The server has a window of 1, and the client little memory.
SLUICE_OPTIONS=pinned_limit=4M start_sluice client.txt perf --connect "$address" \
  --case bandwidth --size 1M --memory heap --iterations 1000000000
client=$started
names_the_window() {
  sluice stat --json -i 100ms "$server" 2>/dev/null | jq -es '.[0].processes[0] |
    any(.waits_for[]; .budget == "window") and .per_second.bytes_sent > 0 and
    (.peers[0] | .window == 1 and .dialect == "native" and .waiting_share > 0)' >/dev/null
}
await "the window to be named" names_the_window
expect_status 0 'memory_share: .* one peer may pin only' sluice stat --since-start "$client"
expect_status 0 "^  ${address#ib://} +native" sluice stat --since-start "$client"

sluice stat --watch --count 3 -i 10ms --json "$server" "$client" >lines.json
[[ $(jq -c '.processes | length' lines.json | tr -d '\n') == 222 ]] || fail "$(<lines.json)"

kill -KILL "$client" "$server"
wait 2>/dev/null
if grep "@sluice/$server/" /proc/net/unix; then fail "a crash has left a socket behind"; fi
expect_status 1 "process $server: there is none" sluice stat "$server"
