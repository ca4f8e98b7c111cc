# shellcheck shell=bash disable=SC2154,SC2034
# Each case_NAME runs in an empty directory and namespaces of its own; see ./run.
# shellcheck source=test/orangefs/cluster.sh
. "$(dirname "${BASH_SOURCE[0]}")/cluster.sh"

needs_fabric() { [[ $fabric == "$1" ]] || skip "$2"; }

# By default a client gives up after 10 s, and on a loaded machine a restart can take longer.
allow_for_restarts() { defaults="ClientRetryLimit $((10 * slowness))"; }

# Ahead of the soft adapter, whose verbs it stands in for.
load_mischief() { preload="$programs/mischief.so $preload"; }

# Sluice at both ends

case_one_server() {
  format 1
  start "$subject" 1
  exercise "$subject"
  expect_quiet server1.log
  stop TERM 1
}

case_three_servers() {
  format 3
  start "$subject" 1 2 3
  exercise "$subject"
  stop TERM 1 2 3
}

# New servers call one another at once, for their first handles.
case_three_servers_at_the_same_moment() {
  local n
  for _ in 1 2 3 4; do
    format 3
    for n in 1 2 3; do launch "$subject" $n & done
    wait
    for n in 1 2 3; do await "$subject" $n; done
    eventually 60 has_root "$subject"
    copy_both_ways "$subject" 300000
    stop TERM 1 2 3
  done
}

# expect_scattered_writes PIECESxBYTES...
expect_scattered_writes() {
  local shape
  format 1
  start "$subject" 1
  for shape; do
    write_scattered "$subject" "${shape%x*}" "${shape#*x}"
    expect_stored "$subject" "$file"
  done
}

case_write_of_48_or_64_pieces() { expect_scattered_writes 48x1024 64x1024; }
case_write_from_pieces_of_4_or_7_kib() { expect_scattered_writes 512x4096 512x7168; }

case_scattered_reads() {
  export SLUICE_SOFT=profile=tavor
  format 1
  start "$subject" 1
  read_scattered "$subject" 1M
  expect_quiet server1.log
}

# Once the client has seen an acknowledgement ahead of its write's data, it does not retry that call.
case_write_ends_before_its_acknowledgement() {
  needs_fabric soft "a device may order a send and its answer either way"
  format 1
  start "$subject" 1
  random_file file 64M
  PVFS2_DEBUGMASK=io client "$subject" pvfs2-cp -b 65536 file /orangefs/file 2>&1 |
    grep -oE 'matched completed (flow|ack)' | paste - - | sort | uniq -c | tee orders
  [[ $(<orders) =~ ^\ *1024\ matched\ completed\ flow.matched\ completed\ ack$ ]] || fail "out of order"
}

case_silent_stranger() {
  [[ $scheme == ib ]] || skip "rdma:// has no socket to be silent on"
  format 1
  # The stranger must outstay the clients' patience, or a server that froze meanwhile would pass.
  SLUICE_OPTIONS=peer_timeout_ms=600000 start "$subject" 1
  exec 3<>"/dev/tcp/$host/$(port_of 1)"
  exercise "$subject"
}

case_read_only_export() {
  file_system=$(printf '%s\n' '<ExportOptions>' "ReadOnly $scheme://${host%.*}.0@24" '</ExportOptions>')
  format 1
  start "$subject" 1
  expect_failure 'Read-only file system' client "$subject" pvfs2-touch /orangefs/file
  stop TERM 1
  sed -i 's/^ReadOnly.*/ReadOnly '"$scheme"':\/\/198.51.100.0@24/' fs.conf
  start "$subject" 1
  copy_both_ways "$subject" 1000
}

# exercise_over PLACE SCHEME METHOD: as a client whose tab file has only that extra address.
exercise_over() (
  mkdir "$2" && cd "$2" || exit
  echo "$(extra_address 1 "$1" "$2")/orangefs /orangefs pvfs2 defaults 0 0" >pvfs2tab
  PVFS2TAB_FILE=$PWD/pvfs2tab scheme=$2 exercise "$3"
)

case_beside_tcp() {
  format 1 tcp
  start "$subject" 1
  exercise_over 1 tcp stock &
  copy_during "$subject" "wait $!"
}

# Whichever of them this OrangeFS was built with. The TCP client has no Sluice.
case_every_scheme_at_once() {
  [[ $subject == sluice ]] || skip "no stock build has both schemes"
  local other=rdma over_other over_tcp
  [[ $scheme == ib ]] || other=ib
  format 1 tcp $other
  start sluice 1
  exercise_over 2 $other sluice &
  over_other=$!
  exercise_over 1 tcp stock &
  over_tcp=$!
  copy_during sluice "wait $over_other" "wait $over_tcp"
  "$sluice" stat --json --since-start "$(<server1.pid)" |
    jq -e '[.processes[] | select(.counters.bytes_received > 5e6) | .scheme] | sort == ["ib", "rdma"]'
  expect_quiet server1.log
}

# Beside stock nodes

case_stock_server() {
  format 1
  start stock 1
  expect_output 'dialect +stock' client stock "$sluice" doctor "$(address_of 1)"
  exercise "$subject"
  write_scattered "$subject" 512 4096
  expect_stored "$subject" "$file"
  expect_quiet server1.log
}

case_stock_client() {
  format 1
  start "$subject" 1
  exercise stock
  write_scattered stock 32 1024
  expect_stored stock "$file"
  expect_quiet server1.log
}

# Each read is one message. Those of a longer one a stock server may swap, whoever its client is.
case_stock_server_is_spared_scattered_reads() {
  export SLUICE_SOFT=profile=tavor
  format 1
  start stock 1
  read_scattered "$subject" 256K
  expect_quiet server1.log
}

case_stock_server_overflows_and_sluice_does_not() {
  local pid
  needs_fabric soft "Soft-RoCE frees slots sooner than hardware does"
  export SLUICE_SOFT=profile=tavor
  format 1
  start stock 1
  pid=$(<server1.pid)
  if patience_s=20 read_scattered stock 256K; then fail "the stock server kept up"; fi
  has_logged 1 'ibv_post_send \(-1\)' || fail "the stock server failed in another way"
  is_gone "$pid" || stop KILL 1
  start "$subject" 1
  read_scattered stock 1M
  expect_quiet server1.log
}

# Its third write aims too high, whatever it was offered. Stock bmi_rdma then crashes on the error.
case_stock_sender_of_48_pieces_gets_an_error() {
  local status=0
  defaults=$(printf '%s\n' 'ClientJobBMITimeoutSecs 10' 'ClientJobFlowTimeoutSecs 3' 'ClientRetryLimit 0')
  format 1
  start "$subject" 1
  write_scattered stock 48 1024 || status=$?
  ((status != 0 && status != 124)) || fail "the write succeeded or stalled"
  eventually 60 has_logged 1 'I/O error occurred'
  client "$subject" pvfs2-cp /orangefs/scattered-48x1024 fetched
  [[ ! -s fetched ]] || fail "bytes of a failed write reached the file"
  copy_both_ways stock 300000
}

case_stock_sender_of_too_large_a_message() {
  client "$subject" oversized receive "$(address_of 1)" >receiver.log 2>&1 &
  eventually 60 grep -qs listening receiver.log
  client stock oversized send "$(address_of 1)" >sender.log 2>&1
  wait $! || fail "$(<receiver.log)"
  expect_quiet sender.log
}

# Asked to stop with a transfer open, a stock ib:// server may spin for ever.
change_server() {
  stop KILL "$1"
  start "$subject" "$1"
}

case_rolling_change() {
  allow_for_restarts
  format 3
  # A stock rdma:// server may hang once a peer has refused it, so they cannot set up a new file
  # system together. The pause covers the retries in which servers fetch handles from one another.
  start "$subject" 1 2 3
  sleep 5
  stop TERM 1 2 3
  start stock 1 2 3
  copy_during "$subject" "change_server "{1,2,3}
  # Not before: creating a file has servers call one another, and a stock one that still has a
  # connection to a restarted peer waits for its job time-out.
  exercise "$subject"
}

# Bad days

kill_and_restart() {
  stop KILL 1
  start "$subject" 1
}

case_copy_survives_a_restart() {
  allow_for_restarts
  format 1
  start "$subject" 1
  copy_during "$subject" kill_and_restart
}

kill_and_restart_after_5_s() {
  stop KILL 1
  sleep 5
  start "$subject" 1
}

# The client's retries fail between the two posts of a call, which OrangeFS does not expect.
case_slow_client_survives_a_restart() {
  allow_for_restarts
  format 1
  start "$subject" 1
  load_mischief
  MISCHIEF=dawdle copy_during "$subject" kill_and_restart_after_5_s
}

# The server is there at once, but knows nothing of the flow. Only the job time-out would end it.
# In the stock dialect a failed queue pair ends the connection.
case_flow_is_retried_when_its_connection_fails() {
  needs_fabric soft "only the soft adapter fails a queue pair on demand"
  format 1
  start "$subject" 1
  load_mischief
  SLUICE_OPTIONS=dialect=stock MISCHIEF=sever copy_both_ways "$subject" 2000000 2>client.log
  grep -q 'flow failed, retrying' client.log || fail "OrangeFS had nothing to retry"
}

# As Python, Java and Open MPI load it. Its flow is cut, which it survives only if it is recognised.
case_library_loaded_by_dlopen() {
  format 1
  start "$subject" 1
  random_file file 2M
  [[ $fabric == rxe ]] || export MISCHIEF=sever SLUICE_OPTIONS=dialect=stock
  client "$subject" load "$programs/scattered.so" main write file /orangefs/file 65536 2>client.log
  [[ $subject == stock ]] || grep -q "has taken over bmi_$scheme" client.log || fail "no line was logged"
  expect_stored "$subject" file
}

# Lost links

counter_of_server() {
  "$sluice" stat --json --since-start "$(<server1.pid)" | jq ".processes[0].counters | .$1"
}
server_has_resumed() { (($(counter_of_server resumes) >= $1)); }

# expect_no_retry LOG: OrangeFS noticed nothing at either end.
expect_no_retry() {
  if grep -iE '^\[E|retry' "$1" server1.log | grep -vE ' sluice: |Daemon Started'; then
    fail "OrangeFS has noticed"
  fi
  (($(counter_of_server 'link_failures + .reconnects + .failed_operations') == 0)) ||
    fail "a session has ended early"
}

# Makes a copy last for some breaks, however fast the machine is.
slowly() { split --bytes 2M --filter 'cat && sleep 0.1'; }

case_copy_while_queue_pairs_break() {
  [[ $subject == sluice ]] || skip "the counters are Sluice's"
  format 1
  start sluice 1
  load_mischief
  # Some retries are logged only with this mask.
  local copy=(client sluice env MISCHIEF=flap PVFS2_DEBUGMASK=io pvfs2-cp -b 2097152) resumes
  until server_has_resumed 4; do head -c 4M /dev/urandom; done | slowly | tee stream |
    "${copy[@]}" /dev/fd/0 /orangefs/stream 2>client.log
  resumes=$(counter_of_server resumes)
  until server_has_resumed $((resumes + 2)); do
    "${copy[@]}" /orangefs/stream /dev/fd/1 2>>client.log | slowly | cmp stream -
  done
  expect_no_retry client.log
}

# start_for_outage END: on the soft adapter, the port of that end (client or server) will go down.
# In the guest, a cut cable takes down both.
start_for_outage() {
  format 1
  if [[ $fabric == soft ]]; then
    load_mischief
    UNPLUGGED=$PWD/server-unplugged start "$subject" 1
    export UNPLUGGED=$PWD/client-unplugged
    cut=(touch "$1-unplugged") mend=(rm "$1-unplugged")
  else
    start "$subject" 1
    cut=(ip link set rdma0 down) mend=(ip link set rdma0 up)
    # rdma_cm chooses the device by the route, which is local.
    [[ $scheme == rdma ]] || client_launcher=(on-rxe1)
  fi
}

# outage SECONDS
outage() {
  "${cut[@]}"
  sleep "$1"
  "${mend[@]}"
}

case_copy_through_a_short_outage() {
  start_for_outage server
  copy_during "$subject" "outage 3" 2>client.log
  [[ $subject == stock ]] || expect_no_retry client.log
}

# It outlasts the session. Each of OrangeFS's retries must then wait, or they are soon used up.
case_copy_through_a_long_outage_at_the_client() {
  start_for_outage client
  copy_during "$subject" "outage 30"
}

case_copy_through_a_long_outage_at_the_server() {
  needs_fabric soft "the guest's cable takes down both ends"
  start_for_outage server
  copy_during "$subject" "outage 30"
}

# Two cables. These cases get a guest of their own.

rail_of_server() {
  "$sluice" stat --json --since-start "$(<server1.pid)" |
    jq -e "any(.processes[0].peers[].rails[]; .port == \"$1:1\" and ($2))" >/dev/null
}

# pull DEVICE INTERFACE: once both cables have carried data.
pull() {
  eventually 30 rail_of_server rxe0 '.bytes_received > 1e6'
  eventually 30 rail_of_server rxe2 '.bytes_received > 1e6'
  ip link set "$2" down
  eventually 30 rail_of_server "$1" '.failovers > 0'
}

# copy_and_pull DEVICE INTERFACE
copy_and_pull() {
  [[ $subject == sluice ]] || skip "the stock method has one rail"
  start_on_two_cables sluice
  export PVFS2_DEBUGMASK=io
  # The client that checks the copy is a new one, and knows only the first address.
  copy_during sluice "pull $*" plug_in_cables 2>client.log
  expect_no_retry client.log
}

case_two_cables_and_the_first_is_pulled() { copy_and_pull rxe0 rdma0; }
case_two_cables_and_the_second_is_pulled() { copy_and_pull rxe2 rdma2; }

# Through the kernel

case_mount() {
  local n
  format 1
  start "$subject" 1
  mount_at_mnt "$subject"
  fio --directory=mnt --size=8M --verify=crc32c --verify_fatal=1 --fallocate=none --minimal \
    --name=large --rw=write --bs=1M --name=mixed --rw=randwrite --bsrange=4k-256k --direct=1
  mkdir -p tree/{a,b}/{c,d}
  for n in {0..9}; do
    for folder in tree/*/*/; do random_file "$folder/$n" $((n * n * 411)); done
  done
  cp -r tree mnt/
  echo 3 >/proc/sys/vm/drop_caches
  diff -r tree mnt/tree
  expect_quiet server1.log
}

read_big() { dd if=mnt/big bs=4M iflag=direct status=none; }

# The signal may come between two reads.
interrupt_a_read() {
  timeout 3 bash -c "$(declare -f read_big); while :; do read_big; done" >/dev/null || true
  sleep 1
  has_logged 1 'handle_io_error: .* cleanup finished'
}

# The server has one request slot, and would wait an hour for a client that has gone quiet.
case_mount_interrupted_read() {
  defaults=$(printf '%s\n' 'UnexpectedRequests 1' 'ServerJob'{BMI,Flow}'TimeoutSecs 3600')
  format 1
  start "$subject" 1
  mount_at_mnt "$subject"
  random_file big 4M
  dd if=big of=mnt/big bs=4M oflag=direct status=none
  eventually 60 interrupt_a_read
  read_big | cmp big -
}

# Writes a file to the mount and reads it back, past the cache.
round_trip_on_mount() {
  random_file big 8M
  dd if=big of=mnt/big bs=4M oflag=direct status=none
  read_big | cmp big -
}

registrations_and_copies_of_client() {
  "$sluice" stat --json --since-start "$(pidof pvfs2-client-core)" |
    jq -c '.processes[0].counters | [.registrations, .copied_bytes]'
}

round_trip_is_free() {
  local before
  before=$(registrations_and_copies_of_client)
  dd if=big of=mnt/big bs=4M oflag=direct conv=notrunc status=none && read_big >back &&
    [[ $before == \[[0-9]*,[0-9]*\] && $(registrations_and_copies_of_client) == "$before" ]]
}

# Two servers, so that each message lies in strips. A buffer is registered at its first use, and
# again if it has lain idle for some seconds.
case_mount_neither_copies_nor_registers_with_windows() {
  [[ $subject == sluice ]] || skip "the counters are Sluice's"
  export SLUICE_OPTIONS=${SLUICE_OPTIONS-},memory_windows=on
  format 2
  start sluice 1 2
  mount_at_mnt sluice
  random_file big 8M
  eventually 60 round_trip_is_free
  cmp big back
}

case_mount_while_queue_pairs_break() {
  [[ $subject == sluice ]] || skip "the counters are Sluice's"
  format 1
  start sluice 1
  load_mischief
  MISCHIEF=flap mount_at_mnt sluice
  local resumes
  resumes=$(counter_of_server resumes)
  until server_has_resumed $((resumes + 10)); do round_trip_on_mount; done
  expect_no_retry client.log
}

case_mount_through_a_long_outage() {
  needs_fabric rxe "only the guest has the orangefs module"
  start_for_outage client
  mount_at_mnt "$subject"
  until [[ -e over ]]; do
    round_trip_on_mount
    touch flowing
  done &
  eventually 60 test -e flowing
  outage 30
  touch over
  wait $! || fail "a call on the mount failed"
  round_trip_on_mount
}

# Through FUSE

# expect_fuse_to_work [FLAG...]
expect_fuse_to_work() {
  format 1
  start "$subject" 1
  fuse_at_mnt "$subject" "$@"
  random_file big 3000001
  dd if=big of=mnt/big bs=1M status=none
  expect_stored "$subject" big
  dd if=mnt/big bs=1M status=none | cmp big -
  expect_quiet server1.log
}

case_fuse_in_the_foreground() { expect_fuse_to_work -f; }

# It forks after it has talked to the servers.
case_fuse_as_a_daemon() { expect_fuse_to_work; }

case_fuse_as_a_daemon_before_linux_5_13() {
  [[ $subject == sluice ]] || skip "the message is Sluice's"
  format 1
  start sluice 1
  load_mischief
  MISCHIEF=antiquate fuse_at_mnt sluice
  expect_failure 'Cannot allocate memory' timeout 120 mkdir mnt/folder
  grep -q 'a forked child cannot go on' syslog.log || fail "the daemon did not say why"
}
