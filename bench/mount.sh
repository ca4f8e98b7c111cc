#!/bin/bash
# How fast one process on a kernel mount can stat while another's read waits for a stopped server.
#
#   scripts/rxe-vm env ORANGEFS_PREFIX=... bench/mount.sh ROUNDS CONTENDER...
#
# A contender is `stock`, or a folder with Sluice's program and libraries, such as
# build/default/.libs. Each has two servers of its own. The guest's speed drifts, so they take short
# turns on the one mount that it can have, and print a line for each:
#
#   alone   stats a second before the read
#   beside  stats a second beside the read
#   idle%   the part of a core that pvfs2-client-core takes while the read is all that it has
# shellcheck disable=SC2034 # cluster.sh reads these variables.
set -euo pipefail
self=$(realpath "$0")

if [[ $1 != --contend ]]; then
  contenders=("${@:2}") pipes=$(mktemp -d)
  mkfifo "$pipes/done"
  exec {done}<>"$pipes/done"
  for n in "${!contenders[@]}"; do
    mkfifo "$pipes/$n"
    unshare --pid --fork --kill-child --mount-proc "$self" --contend "${contenders[n]}" "$n" "$1" \
      <>"$pipes/$n" >&"$done" &
    read -rt 300 -u "$done"
  done
  echo "alone beside idle% contender"
  for ((round = 0; round < $1; ++round)); do
    for n in "${!contenders[@]}"; do
      echo >"$pipes/$n"
      read -rt 60 -u "$done" figures
      echo "$figures ${contenders[n]}"
    done
  done
  wait
  exit
fi

method=sluice libraries=$(realpath "$2")
sluice=$libraries/sluice
[[ $2 != stock ]] || method=stock
prefix=$ORANGEFS_PREFIX programs=/nonexistent scheme=ib fabric=rxe
cd "$(mktemp -d)"
# shellcheck source=test/orangefs/cluster.sh
. "${self%/*}/../test/orangefs/cluster.sh"

stats_a_second() {
  local count=0 end=$((${EPOCHREALTIME/./} + 1000000))
  while ((${EPOCHREALTIME/./} < end)); do
    [[ -d /dev/fd/4 ]] || fail "a stat failed"
    ((++count))
  done
  echo $count
}

client_ticks() { awk '{ print $14 + $15 }' "/proc/$(pidof pvfs2-client-core)/stat"; }

client_core_percent() {
  local before
  before=$(client_ticks)
  sleep 1
  echo $((($(client_ticks) - before) * 100 / $(getconf CLK_TCK)))
}

# The folder and the file are open already, so that neither needs a lookup.
measure() {
  local alone beside idle
  alone=$(stats_a_second)
  kill -STOP "$(<server2.pid)"
  dd bs=128K count=1 iflag=direct status=none of=/dev/null <&3 &
  sleep 1
  idle=$(client_core_percent)
  beside=$(stats_a_second)
  kill -0 $! || fail "the read did not wait"
  kill -CONT "$(<server2.pid)"
  wait $!
  echo "$alone $beside $idle"
} 3<mnt/file 4<mnt/folder

signal_servers() { kill "-$1" "$(<server1.pid)" "$(<server2.pid)"; }

# Server 1 alone answers a stat of a folder, and the file lies on both.
metadata_servers=1 first_port=$((first_port + 2 * $3))
{
  format 2
  start $method 1 2
  random_file file 128K
  client $method pvfs2-cp file /orangefs/file
  client $method pvfs2-mkdir /orangefs/folder
} >start.log 2>&1 || fail "$(<start.log)"
signal_servers STOP
echo ready

for ((round = 0; round < $4; ++round)); do
  read -r
  signal_servers CONT
  mount_at_mnt $method >>start.log
  for cache in getattr_timeout_msecs acache/timeout_msecs; do echo 0 >/sys/fs/orangefs/$cache; done
  cmp file mnt/file # Connects to both servers. Stock would block in a call to a stopped one.
  figures=$(measure)
  unmount_mnt
  signal_servers STOP
  echo "$figures"
done
