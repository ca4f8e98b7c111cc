# shellcheck shell=bash disable=SC2154
# A small OrangeFS in the current directory. The environment has:
#
#   prefix     where OrangeFS is installed     fabric   soft or rxe
#   libraries  where Sluice was built          scheme   ib or rdma
#   sluice     its program
#   programs   where the test programs are     subject  the method under test: sluice, or stock
#
# Wherever a function takes a METHOD, that is sluice or stock. Servers are numbered from 1.
# shellcheck source=test/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

export PATH=$prefix/bin:$prefix/sbin:$programs:$PATH LD_LIBRARY_PATH=$libraries:$prefix/lib
export PVFS2TAB_FILE=$PWD/pvfs2tab
if [[ $fabric == soft ]]; then
  host=127.0.0.1 slowness=1
  ip link set lo up
else
  host=192.0.2.1 slowness=4 # Time limits are this much longer under emulation.
fi

mkdir storage && mount -t tmpfs tmpfs storage

# Lines that a case can add to the configuration, before it calls `format`.
defaults='' file_system=''
# How many of the servers hold metadata, if not all.
metadata_servers=''
# What runs a client; a case can put one behind the guest's cable.
client_launcher=()
# What is preloaded into OrangeFS's programs; a case can add to it.
preload=''
[[ $fabric == rxe ]] || preload=$libraries/libsluice-soft.so

# with METHOD COMMAND...
with() {
  local command=("${@:2}")
  # Stock leaves unused fields of some WRs set, so only Sluice is held to zeroing them.
  [[ $1 == stock ]] ||
    command=(SLUICE_SOFT_DEFAULTS=strict_fields=1 "$sluice" run "${command[@]}")
  "${client_launcher[@]}" env LD_PRELOAD="$preload" "${command[@]}"
}

# eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1 * slowness))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "never became true: ${*:2}"
    sleep 0.2
  done
}

first_port=3335
port_of() { echo $((first_port + $1 - 1)); }
address_of() { echo "$scheme://$host:$(port_of "$1")"; }

# extra_address N PLACE SCHEME: a server's address for the extra scheme in that place, from 1.
extra_address() { echo "$3://$host:$(($(port_of "$1") + 1000 * $2))"; }

# alias_of N [EXTRA-SCHEME...]
alias_of() {
  local addresses place
  addresses=$(address_of "$1")
  for ((place = 1; place < $#; ++place)); do
    addresses+=,$(extra_address "$1" $place "${@:place+1:1}")
  done
  echo "Alias server$1 $addresses"
}

# Prints a line for each of COUNT servers, which shares out the handles from FIRST.
handle_ranges() {
  local n first=$2 each=1000000000
  for ((n = 1; n <= $1; ++n)); do
    echo "Range server$n $((first + (n - 1) * each))-$((first + n * each - 1))"
  done
}

# configuration COUNT [EXTRA-SCHEME...]: OrangeFS's defaults, with fewer handles made ahead.
configuration() {
  local n
  cat <<END
<Defaults>
BMIModules $(printf 'bmi_%s\n' "$scheme" "${@:2}" | paste -sd,)
FlowModules flowproto_multiqueue
PrecreateBatchSize 0,64,64,64,32,64,0
PrecreateLowThreshold 0,16,16,16,16,16,0
$defaults
</Defaults>
<Aliases>
$(for ((n = 1; n <= $1; ++n)); do alias_of $n "${@:2}"; done)
</Aliases>
<FileSystem>
Name orangefs
ID 1
RootHandle 1048576
FileStuffing no
$file_system
<MetaHandleRanges>
$(handle_ranges "${metadata_servers:-$1}" 3)
</MetaHandleRanges>
<DataHandleRanges>
$(handle_ranges "$1" 10000000000)
</DataHandleRanges>
<StorageHints>
TroveSyncData no
TroveMethod alt-aio
</StorageHints>
</FileSystem>
END
  for ((n = 1; n <= $1; ++n)); do
    printf '%s\n' '<ServerOptions>' "Server server$n" "DataStorageSpace $PWD/storage/$n" \
      "MetadataStorageSpace $PWD/storage/$n" "LogFile $PWD/server$n.log" '</ServerOptions>'
  done
}

# format COUNT [EXTRA-SCHEME...]: makes an empty file system, which clients find at /orangefs.
format() {
  local n
  configuration "$@" >fs.conf
  echo "$(address_of 1)/orangefs /orangefs pvfs2 defaults 0 0" >pvfs2tab
  for ((n = 1; n <= $1; ++n)); do
    rm -rf "storage/$n"
    pvfs2-server --mkfs --alias "server$n" fs.conf >>format.log 2>&1
  done
}

# launch METHOD N: starts a server as a daemon, as a service would.
launch() {
  local client_launcher=()
  [[ ! -e server$2.log ]] || cat "server$2.log" >>"earlier-server$2.log"
  : >"server$2.log"
  with "$1" pvfs2-server --pidfile "$PWD/server$2.pid" --alias "server$2" "$PWD/fs.conf"
}

has_logged() { grep -qE -e "$2" "server$1.log"; }

# A stock rdma:// server can lose a new connection's first request, so a probe does not wait long.
probe() { patience_s=15 client "$@" >>probe.log 2>&1; }
answers() { probe "$1" pvfs2-check-server -f orangefs -n "$scheme" -h $host -p "$(port_of "$2")"; }

# await METHOD N: waits for a server, and checks that it has the method that was meant.
await() {
  local found=stock
  eventually 60 answers "$1" "$2"
  if has_logged "$2" "sluice: Sluice .* has taken over bmi_$scheme"; then found=sluice; fi
  [[ $found == "$1" ]] || fail "server $2 runs on $found"
}

# A new file system gets its root directory only once the servers have reached one another.
has_root() { probe "$1" pvfs2-stat /orangefs/lost+found; }

# start METHOD N...: one after another.
start() {
  local n
  for n in "${@:2}"; do
    launch "$1" "$n"
    await "$1" "$n"
  done
  eventually 60 has_root "$1"
}

plug_in_cables() {
  ip -batch - <<END
link set rdma0 up
link set rdma2 up
route replace 192.0.2.2 dev rdma0 table 7
route replace 192.0.2.1 dev rdma1 table 7
route replace 198.51.100.2 dev rdma2 table 7
route replace 198.51.100.1 dev rdma3 table 7
END
}

# start_on_two_cables METHOD: one server at the near ends of the guest's cables, and its clients at
# the far ends. Both are on one host, where TCP and rdma_cm would otherwise never touch a cable.
start_on_two_cables() {
  plug_in_cables
  [[ -n $(ip rule list pref 1) ]] ||
    printf 'rule %s\n' 'add pref 1 iif lo lookup 7' 'add pref 2 lookup local' 'del pref 0' | ip -batch -
  format 1
  export SLUICE_OPTIONS=${SLUICE_OPTIONS-},device=rxe1,rxe3
  SLUICE_OPTIONS=$SLUICE_OPTIONS,device=rxe0,rxe2 launch "$1" 1
  await "$1" 1
  eventually 60 has_root "$1"
}

is_gone() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

# stop SIGNAL N...
stop() {
  local n pids=() pid
  for n in "${@:2}"; do pids+=("$(<"server$n.pid")"); done
  kill "-$1" "${pids[@]}"
  for pid in "${pids[@]}"; do eventually 30 is_gone "$pid"; done
}

# expect_quiet LOG...: stock bmi_rdma logs two errors on every connection, whoever made it.
expect_quiet() {
  local habitual='rdma_get_cm_event failed| check_cq: .* RECV error IBV_WC_WR_FLUSH_ERR'
  if grep -iE 'error|warning' "$@" | grep -vE "$habitual"; then fail "the log has complaints"; fi
}

# client METHOD COMMAND...: a client that stalls has failed.
client() {
  local client_launcher=(timeout $((${patience_s:-60} * slowness)) "${client_launcher[@]}")
  with "$@"
}

random_file() { head -c "$2" /dev/urandom >"$1"; }

# expect_stored METHOD FILE: OrangeFS's file of that name has the same bytes as the local one.
expect_stored() {
  rm -f fetched
  client "$1" pvfs2-cp "/orangefs/$2" fetched
  [[ $(cksum <"$2") == "$(cksum <fetched)" ]] || fail "$2 differs: $(cmp "$2" fetched 2>&1)"
}

# copy_both_ways METHOD SIZE
copy_both_ways() {
  local name=file-$2-$SRANDOM
  random_file "$name" "$2"
  client "$1" pvfs2-cp "$name" "/orangefs/$name"
  expect_stored "$1" "$name"
}

# exercise METHOD: data inside a request, in one rendezvous, and in a stream with a short end.
exercise() {
  local size
  expect_output 'appears to be correctly configured' client "$1" pvfs2-ping -m /orangefs
  [[ $1 == stock || $output == *"has taken over bmi_$scheme"* ]] || fail "the client runs on stock"
  for size in 1000 40000 5000003; do copy_both_ways "$1" $size; done
}

# feed COUNT: random bytes, which flow before, during and after each of so many events.
feed() {
  local event mebibytes
  for ((event = 1; event <= $1; ++event)); do
    head -c 2M /dev/urandom
    touch flowing$event
    for ((mebibytes = 0; mebibytes < 64; ++mebibytes)); do
      [[ -e over$event ]] || head -c 1M /dev/urandom
    done
    eventually 200 test -e over$event
  done
  head -c 2M /dev/urandom
}

# copy_during METHOD EVENT...: one pvfs2-cp is at work while each of these command lines runs.
copy_during() {
  local copier event=0 command
  feed $(($# - 1)) | tee stream | patience_s=250 client "$1" pvfs2-cp /dev/fd/0 /orangefs/stream &
  copier=$!
  for command in "${@:2}"; do
    eventually 60 test -e flowing$((++event))
    $command
    touch over$event
  done
  wait $copier || fail "the copy failed"
  expect_stored "$1" stream
}

# write_scattered METHOD PIECES PIECE-BYTES: from a local file, whose name is left in $file.
write_scattered() {
  file=scattered-$2x$3
  random_file "$file" $(($2 * $3))
  client "$1" scattered write "$file" "/orangefs/$file" "$3"
}

# read_scattered METHOD SIZE: eight reads at a time, in messages of 64 pieces.
read_scattered() {
  local name=file-$SRANDOM
  random_file $name "$2"
  client "$1" pvfs2-cp $name /orangefs/$name
  client "$1" scattered read $name /orangefs/$name 4096 8
}

# mount_at_mnt METHOD: through the kernel's module and pvfs2-client.
mount_at_mnt() {
  [[ $fabric == rxe ]] || skip "only the guest has the orangefs module"
  modprobe orangefs
  mkdir mnt
  with "$1" pvfs2-client --logfile "$PWD/client.log" --path "$prefix/sbin/pvfs2-client-core"
  eventually 60 mount -t pvfs2 "$(address_of 1)/orangefs" mnt
  trap 'umount mnt' EXIT
  [[ $1 == stock ]] || grep -q 'has taken over' client.log || fail "pvfs2-client runs on stock"
}

unmount_mnt() {
  local core
  trap - EXIT
  umount mnt && rmdir mnt
  core=$(pidof pvfs2-client-core)
  kill -KILL "$(pidof pvfs2-client)" "$core"
  eventually 30 is_gone "$core"
}

# fuse_at_mnt METHOD [FLAG...]: through pvfs2fuse, which leaves a daemon behind unless it gets -f.
fuse_at_mnt() {
  [[ $fabric == rxe ]] || skip "only the guest has the fuse module"
  [[ -x $prefix/bin/pvfs2fuse ]] || skip "this OrangeFS was built without --enable-fuse"
  modprobe fuse
  mkdir mnt
  with "$1" pvfs2fuse mnt -o "fs_spec=$(address_of 1)/orangefs" "${@:2}" 2>fuse.log &
  eventually 60 grep -q " $PWD/mnt " /proc/mounts
  trap 'umount mnt' EXIT
  [[ $1 == stock ]] || grep -q 'has taken over' fuse.log || fail "pvfs2fuse runs on stock"
}
