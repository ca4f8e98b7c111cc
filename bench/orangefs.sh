#!/bin/bash
# orangefs.sh METHOD FABRIC: one server and one client of the OrangeFS in ORANGEFS_PREFIX, both on
# METHOD (sluice or stock), in the Soft-RoCE guest (rxe) or in namespaces of their own (soft).
# Prints bytes a second written and read, and files a second made. With a third word, it only writes,
# over the guest's two cables.
set -euo pipefail
method=$1 fabric=$2 cables=${3-} files=300 size=64M
[[ -z $cables ]] || size=96M
[[ $fabric == rxe ]] || files=2000 size=512M
# shellcheck disable=SC2034 # cluster.sh reads these.
prefix=$ORANGEFS_PREFIX libraries=$LD_LIBRARY_PATH programs=/nonexistent scheme=ib
cluster=$(dirname "$(realpath "$0")")/../test/orangefs/cluster.sh
cd "$(mktemp -d)"
# shellcheck source=test/orangefs/cluster.sh
. "$cluster"

copy_rate() { client "$method" pvfs2-cp -t "$@" | awk '/seconds/ { print $2 / $5 }'; }

if [[ -n $cables ]]; then
  start_on_two_cables "$method"
else
  format 1
  start "$method" 1
fi
trap 'stop KILL 1' EXIT
head -c $size /dev/zero >storage/large
copy_rate storage/large /orangefs/large
[[ -z $cables ]] || exit 0
copy_rate /orangefs/large storage/large

# The time of a client that makes one file is taken off: most of that is its own start.
mapfile -t names < <(seq -f /orangefs/small%g $files)
began=$EPOCHREALTIME
client "$method" pvfs2-touch /orangefs/small0
between=$EPOCHREALTIME
client "$method" pvfs2-touch "${names[@]}"
awk "BEGIN { print ($files - 1) / ($EPOCHREALTIME - 2 * $between + $began) }"
