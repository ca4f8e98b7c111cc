#!/bin/bash
# Whether stat and doctor name the culprit, and leave the innocent alone.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"
export SLUICE_TEST_DEVICE=soft

# Takes PID FILTER.
shows() { sluice stat --since-start --json "$1" | jq -e ".processes[0] | $2" >/dev/null; }

# Takes FLAG..., and leaves $address and $started.
serve() {
  address=$(free_address)
  start_sluice "${address##*:}.txt" perf --listen "$address" "$@"
  await "the server" grep -q Serving "${address##*:}.txt"
}

serve
server=$started sound=$address
shows "$server" '.faults == [] and .oldest_operation == null and [.ports[]] == ["up"]' ||
  fail "a new server is unwell: $(sluice stat --since-start "$server")"

serve
server=$started
start_sluice client.txt perf --connect "$address" --case rate --size 8 --iterations 1000000000
client=$started
await "the exchange" shows "$client" '.counters.messages_received > 100'
expect_status 0 '^0 problems' sluice doctor --pid "$client"

kill -STOP "$server"
await "the stuck receive" shows "$client" '.faults != []'
expect_status 1 "^problem +operation +a receive from ${address#ib://} has been open" sluice doctor --pid "$client"
expect_status 1 "^sluice_up\{pid=\"$server\",program=\"[a-z-]+\"\} 0" sluice stat --prometheus "$server"
kill -CONT "$server"
await "the fault to pass" shows "$client" '.faults == []'
kill -KILL "$client"

serve --dialect stock
printf '%s\n' 'BMIModules bmi_ib,bmi_tcp' "Alias one $sound,rdma://127.0.0.1:1" "Alias two tcp://localhost:1,$address" >cluster.conf
expect_json '.warnings == 1 and [.servers[] | [.name, .method, .rails, .round_trip_ns > 0]] ==
  [["one", "sluice", 1, true], ["two", "stock", 1, true]]' doctor --cluster cluster.conf
echo "Alias three $(free_address)" >>cluster.conf
expect_status 1 '^problem +three +ib://.* cannot be reached; .*refused' sluice doctor --cluster cluster.conf
grep -qE '^ok +one +.* is Sluice .* wire version 2, 1 rail, key none, round trip' output.txt || fail "$(<output.txt)"
expect_status 1 'there is no Alias' sluice doctor --cluster /dev/null
