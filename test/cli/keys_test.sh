#!/bin/bash
# keygen, and what set and doctor do to and with running processes.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"
export SLUICE_TEST_DEVICE=soft

# Takes PID FILTER.
shows() { sluice stat --since-start --json "$1" | jq -e ".processes[0] | $2" >/dev/null; }

expect_status 0 'now holds the key [0-9a-f]{8}\.' sluice keygen key
old=$(grep -oE '[0-9a-f]{8}' output.txt) key=$PWD/key
[[ $(stat -c %a key) == 600 ]] || fail "others can read the new file"
cp -p key old
expect_status 1 'exists, and is left as it is' sluice keygen key
cmp key old
expect_status 1 'No such file' sluice keygen --add missing

# A client that streams, and must notice nothing until it is evicted.
address=$(free_address)
start_sluice server.txt perf --listen "$address"
server=$started
await "the server" grep -q Serving server.txt
start_sluice client.txt perf --connect "$address" --case bandwidth --size 64K --iterations 1000000000
client=$started
await "the stream" shows "$client" '.times.bulk_receive.count > 0'

expect_status 2 'name processes' sluice set log=info
expect_status 2 'nothing to set' sluice set "$server"
expect_status 1 'send_window needs a restart; nothing has changed' sluice set "$server" log=debug send_window=3
expect_status 1 'write allow=RANGES' sluice set "$server" alow=10.0.0.0/8
expect_status 1 'keyless is set and key_file is not' sluice set "$server" 'keyless=*'
expect_status 0 '^  log=warning$' sluice options --pid "$server"
expect_status 0 ': changed$' sluice set "$server" LOG = Info
grep -q 'has set LOG = Info' server.txt || fail "the change was not logged"

# From no key to one, to two, and to the other.
expect_status 0 ': changed$' sluice set "$server" "$client" "key_file=$key" 'keyless=*'
expect_status 0 '1 connection would not be let in now, but may stay' sluice set "$client" keyless=none
expect_status 0 'must qualify again' sluice set --evict "$server" keyless=none
await "the proof" shows "$server" ".peers[0].key == \"$old\""
printf %s "$(<key)" >key
expect_status 0 'now holds' sluice keygen --add key
new=$(grep -oE '[0-9a-f]{8}' output.txt)
expect_status 1 'two keys already' sluice keygen --add key
sluice set "$server" "$client" "key_file=$key"
sed -i 1d key
sluice set "$server" "$client" "key_file=$key"
expect_status 0 "retired key $old: 1 connection" sluice options --pid "$server"
sluice set --evict "$client" "key_file=$key"
await "the new proof" shows "$server" ".peers[0].key == \"$new\""
shows "$client" '.counters | .connects == 1 and .failed_operations == 0' || fail "the client has noticed"

printf '%s\n' 'BMIModules bmi_ib' "BMIOpts key_file=$key" "Alias one $address" >cluster.conf
expect_json ".servers[0].key == \"$new\"" doctor --cluster cluster.conf
SLUICE_OPTIONS=key_file=$PWD/old expect_status 1 '^problem +one .* refuses this host; .*has another key' sluice doctor --cluster cluster.conf
expect_status 1 '^problem +key +the peer demands a key' sluice doctor "$address"
expect_status 1 '^problem +key +a handshake with 127.0.0.1 failed .* has no key' sluice doctor --pid "$server"

open=$(free_address)
start_sluice open.txt perf --listen "$open"
await "the open server" grep -q Serving open.txt
echo "Alias two $open" >>cluster.conf
expect_status 1 '^problem +two .*key none.*asks for none' sluice doctor --cluster cluster.conf

sluice set --evict "$server" allow=203.0.113.0/24
if wait "$client"; then fail "the client has not noticed its eviction"; fi
