#!/bin/bash
# The program finds the soft adapter by itself, and leaves no process behind.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

quick=(stress --clients 1 --count 1)
if ! compgen -G '/dev/infiniband/uverbs*' >/dev/null; then
  expect_output 'no RDMA device; running on the soft adapter' "$SLUICE" "${quick[@]}"
fi

# Moved elsewhere, it uses the soft adapter that lies beside its libsluice.
mkdir lib
cp -P "$SLUICE_BUILD_DIR"/.libs/libsluice{,-bmi}.so* lib/
LD_LIBRARY_PATH=$PWD/lib expect_status 1 "cannot find $PWD/lib/libsluice-soft.so" \
  "$SLUICE" "${quick[@]}" --soft
echo 'not a library' >lib/libsluice-soft.so
LD_LIBRARY_PATH=$PWD/lib expect_status 1 'cannot load' "$SLUICE" "${quick[@]}" --soft
cp "$SLUICE_SOFT_LIBRARY" lib/libsluice-soft.so
LD_LIBRARY_PATH=$PWD/lib expect_output 'SLUICE_SOFT=profile=tavor,send_queue=4' \
  "$SLUICE" "${quick[@]}" --soft

children_of() { grep -ls "^PPid:.$1\$" /proc/[0-9]*/status || true; }
has_four_children() { [[ $(children_of "$1" | wc -l) == 4 ]]; }
ended() { ! grep -qs '^State:.[^Z]' "$1"; }

start_sluice run.txt stress --clients 3 --duration 200s
await "the processes to start" has_four_children "$started"
children=$(children_of "$started")
kill -KILL "$started"
for child in $children; do await "$child to end" ended "$child"; done
