#!/bin/bash
# One server and one client of the OrangeFS in ORANGEFS_PREFIX, at the two ends of the Soft-RoCE
# guest's cables. Prints the bytes a second of a large write.
set -euo pipefail
# shellcheck disable=SC2034 # cluster.sh reads these.
prefix=$ORANGEFS_PREFIX libraries=$LD_LIBRARY_PATH sluice=$LD_LIBRARY_PATH/sluice programs=/nonexistent scheme=ib fabric=rxe
cluster=$(dirname "$(realpath "$0")")/../test/orangefs/cluster.sh
cd "$(mktemp -d)"
# shellcheck source=test/orangefs/cluster.sh
. "$cluster"

start_on_two_cables sluice
trap 'stop KILL 1' EXIT
head -c 96M /dev/zero >storage/large
client sluice pvfs2-cp -t storage/large /orangefs/large | awk '/seconds/ { print $2 / $5 }'
