# shellcheck shell=bash disable=SC2154,SC2034
# More cases, after those of cases.sh: who gets in, and what an operator sees.
# shellcheck source=test/orangefs/alerts.sh
. "$(dirname "${BASH_SOURCE[0]}")/alerts.sh"

doctor() { env LD_PRELOAD="$preload" "$sluice" doctor "$@"; }

# server_shows FILTER
server_shows() {
  "$sluice" stat --json --since-start "$(<server1.pid)" | jq -e ".processes[0] | $1" >/dev/null
}

# expect_exits_to_be_no_failure METHOD: OrangeFS's tools end with and without a goodbye.
expect_exits_to_be_no_failure() {
  [[ $subject == sluice ]] || skip "the counters are Sluice's"
  format 1
  SLUICE_OPTIONS=peer_timeout_ms=2000 start sluice 1
  for _ in 1 2 3; do client "$1" pvfs2-statfs -m /orangefs; done
  copy_both_ways "$1" 300000
  eventually 30 server_shows '.counters.peers == 0'
  server_shows '.hosts | length == 1 and .[0].requests >= 5 and .[0].bytes_received >= 300000' ||
    fail "their host's traffic has gone with them"
  expect_output '^0 problems, 0 warnings' "$sluice" doctor --pid "$(<server1.pid)"
  if grep ' sluice: ' server1.log | grep -v 'has taken over'; then fail "an exit was logged"; fi
}

case_exits_are_no_failure() { expect_exits_to_be_no_failure sluice; }
case_exits_of_stock_clients_are_no_failure() { expect_exits_to_be_no_failure stock; }

case_cluster_with_a_stock_and_a_frozen_server() {
  format 3
  launch sluice 1 && launch sluice 2 && launch stock 3
  await sluice 1 && await sluice 2 && await stock 3
  expect_output '^warning +server3 .* is stock' doctor --cluster fs.conf
  kill -STOP "$(<server2.pid)"
  expect_failure '^problem +server2 .* cannot be reached' doctor --cluster fs.conf
  grep -q '^ok  *server1 ' <<<"$output" || fail "$output"
}

case_two_cables_and_a_port_that_is_down_is_named() {
  [[ $subject == sluice ]] || skip "the counters are Sluice's"
  start_on_two_cables sluice
  server_shows '.faults == [] and .ports == {"rxe0:1": "up", "rxe2:1": "up"}' || fail "it begins unwell"
  ip link set rdma2 down
  eventually 15 server_shows '.faults != []'
  expect_failure '^problem +port +down: rxe2:1$' "$sluice" doctor --pid "$(<server1.pid)"
  plug_in_cables
  eventually 15 server_shows '.faults == []'
}

# A shared key

# use_key [OPTION]: for the servers through their configuration, and for clients through the environment.
use_key() {
  [[ $subject == sluice ]] || skip "the stock method has no key"
  "$sluice" keygen key
  defaults="BMIOpts key_file=$PWD/key${1:+,$1}"
  client_launcher=(env "SLUICE_OPTIONS=${SLUICE_OPTIONS-},${defaults#* }")
}

case_key_shuts_out_keyless_and_stock_clients() {
  use_key
  format 1
  start sluice 1
  exercise sluice
  client_launcher=()
  expect_failure 'demands a key' client sluice pvfs2-touch /orangefs/keyless
  has_logged 1 'the peer has no key' || fail "the server does not say why"
  if patience_s=15 client stock pvfs2-touch /orangefs/stock; then fail "a stock client got in"; fi
  has_logged 1 'speaks the stock protocol' || fail "the server does not say why"
  "$sluice" set --all "keyless=$host"
  copy_both_ways stock 300000
}

add_key() { "$sluice" keygen --add key && "$sluice" set --all "key_file=$PWD/key"; }
drop_key() { sed -i 1d key && "$sluice" set --all --evict "key_file=$PWD/key"; }

case_key_is_rotated_under_a_copy() {
  use_key
  format 3
  start sluice 1 2 3
  copy_during sluice add_key drop_key
  server_shows '([.peers[].key] | unique) == .keys and
    (.counters | .resumes > 0 and .link_failures + .key_refusals == 0)' || fail "$("$sluice" stat "$(<server1.pid)")"
}

# Eight ways to break a file system of three servers

# start_watched [OPTION]
start_watched() {
  needs_fabric soft "the guest's nodes share their ports"
  needs_promtool
  use_key "$@"
  format 3
  load_mischief
  for n in 1 2 3; do UNPLUGGED=$PWD/unplugged$n launch sluice $n; done
  for n in 1 2 3; do await sluice $n; done
  eventually 60 has_root sluice
  copy_both_ways sluice 1000000
  scrape
}

# keep_writing NAME PIECE-BYTES: in the background.
keep_writing() {
  while head -c "$2" /dev/zero; do sleep 0.05; done | client sluice pvfs2-cp -b "$2" /dev/fd/0 "/orangefs/$1" &
}

# names_culprit REGEX DOCTOR-ARGUMENT...
names_culprit() { { doctor "${@:2}" || true; } | tee -a doctor.log | grep -E -e "$1"; }

case_break_nothing() {
  start_watched
  keep_writing large 1000000
  keep_writing small 1000
  for _ in 1 2 3 4 5 6; do
    exercise sluice
    client sluice pvfs2-ls -l /orangefs
    sleep 2
    scrape
  done
  expect_output '^0 problems, 0 warnings' doctor --cluster fs.conf
  for n in 1 2 3; do expect_output '^0 problems' doctor --pid "$(<server$n.pid)"; done
  server_shows '[.times[].count] | length == 3 and min > 0' || fail "a histogram is empty"
  expect_no_alert
}

case_break_a_port() {
  start_watched
  touch unplugged2
  eventually 15 names_culprit '^problem +port +down: soft_mlx5_0:1' --pid "$(<server2.pid)"
  expect_alert SluicePortDown server2
}

case_break_one_rail_of_two() {
  export SLUICE_SOFT=devices=2,link_layer=ethernet # So that rdma:// has an address for each.
  start_watched
  keep_writing stream 2000000
  eventually 15 rail_of_server soft_mlx5_1 '.bytes_received > 1e6'
  touch unplugged1
  eventually 15 names_culprit '^problem +rail +lost: soft_mlx5_0:1 to ' --pid "$(<server1.pid)"
  expect_alert SluiceRailLost server1
}

case_break_by_a_frozen_client() {
  start_watched
  random_file file 8M
  MISCHIEF=freeze client sluice pvfs2-cp file /orangefs/file &
  eventually 25 names_culprit "^problem +operation +a receive from $host:[0-9]+ has been open" --pid "$(<server1.pid)"
  expect_alert SluiceOperationStuck server1
}

case_break_by_a_frozen_server() {
  start_watched
  kill -STOP "$(<server2.pid)"
  expect_failure '^problem +server2 .* cannot be reached' doctor --cluster fs.conf
  [[ $(grep -c '^ok  *server[13] ' <<<"$output") == 2 ]] || fail "$output"
  expect_alert SluiceProcessDown server2
}

# flood_from ADDRESS: 15,000 requests, shared among the servers.
flood_from() {
  ip route replace local "$host" dev lo src "$1" table local
  head -c 1500000 /dev/zero >flood
  client sluice pvfs2-cp -b 100 flood "/orangefs/flood-$SRANDOM"
  ip route replace local "$host" dev lo src "$host" table local
}

# The second flood is said to take two seconds, so that a slow machine gives the same rate.
case_break_by_a_flood() {
  [[ $scheme == ib ]] || skip "the soft adapter's rdma_cm does not follow routes"
  start_watched
  for scrape_time in 0 2; do
    flood_from 127.0.0.9
    copy_both_ways sluice 300000
    scrape
  done
  "$sluice" stat --since-start "$(<server1.pid)" | grep -A1 '^Hosts' | grep '^  127.0.0.9 ' || fail "another host leads"
  expect_fired SluiceFlood server1
}

case_break_by_a_wrong_key() {
  start_watched
  "$sluice" keygen other
  "$sluice" set "$(<server3.pid)" "key_file=$PWD/other"
  expect_failure '^problem +server3 .* has another key' doctor --cluster fs.conf
  [[ $(grep -c '^ok  *server[12] ' <<<"$output") == 2 ]] || fail "$output"
  expect_alert SluiceKeyRefused server3
}

case_break_by_a_low_lock_limit() {
  start_watched
  stop KILL 2
  (ulimit -l 4096 && SLUICE_SOFT=lock_limit=4M start sluice 2)
  copy_both_ways sluice 20000000
  names_culprit '^warning +lock limit ' --pid "$(<server2.pid)" || fail "$(<doctor.log)"
  expect_alert SluiceLockLimitLow server2
}

case_break_by_a_stock_node() {
  start_watched "keyless=$host"
  stop KILL 3
  start stock 3
  keep_writing stream 1000000
  expect_output '^warning +server3 .* is stock' doctor --cluster fs.conf
  expect_alert SluiceServerGone server3
  expect_alert SluiceStockPeers clients
}
