#!/bin/bash
# What the tools show of a peer with two ports.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

export SLUICE_SOFT=devices=2,fabrics=1+2
address=$(free_address)
start_sluice server.txt perf --listen "$address"
server=$started
await "the server" grep -q Serving server.txt

rails() { echo "[.findings[] | select(.check == \"rail\" and .level == \"$1\")] | length"; }
expect_json "$(rails ok) == 2" doctor "$address"
SLUICE_OPTIONS=rails=off expect_json "$(rails ok) == 0" doctor "$address"
SLUICE_OPTIONS=device=soft_mlx5_0 expect_json "$(rails ok) == 1" doctor "$address"
SLUICE_SOFT=devices=2,fabrics=1+3 expect_status 0 'rail +soft_mlx5_1:1 to soft_mlx5_1:1 does not work' \
  sluice doctor "$address"
SLUICE_SOFT+=,port_down=2 expect_status 0 'soft_mlx5_1:1 is in no pair: it is down' sluice doctor "$address"
SLUICE_OPTIONS=device=soft_mlx5_0,typo expect_status 0 'device lists typo' sluice doctor

start_sluice client.txt perf --connect "$address" --case bandwidth --size 256K --iterations 1000000000
both_carry() {
  sluice stat --json -i 100ms "$1" 2>/dev/null | jq -es '.[0].processes[0].peers[0].rails |
    map(select(.share > 0) | .state) | sort == ["main", "serving"]' >/dev/null
}
for process in "$server" "$started"; do
  await "both rails to carry data" both_carry "$process"
  expect_status 0 'soft_mlx5_1:1 to soft_mlx5_1:1 +serving +[0-9]+% +0$' sluice stat --since-start "$process"
  expect_status 0 '^sluice_rail_in_service\{.*port="soft_mlx5_1:1".*\} 1$' sluice stat --prometheus "$process"
done
kill -KILL "$server" "$started"

# The second rail's handshake then goes over the first address.
export SLUICE_SOFT=profile=rxe,devices=2
address=$(free_address)
SLUICE_OPTIONS=allow=127.0.0.1/32 start_sluice server.txt perf --listen "$address"
await "the server" grep -q Serving server.txt
expect_status 0 'carries data, but the peer takes no calls at 127\.0\.0\.' sluice doctor "$address"

unset SLUICE_SOFT
expect_status 0 . sluice stress --rails 3 --clients 2 --duration 1s

# With rdma://, the second rail calls the server's second address.
export SLUICE_SOFT=profile=rxe,devices=2
address=$(free_address | sed s/^ib/rdma/)
start_sluice server.txt perf --listen "$address"
await "the server" grep -q Serving server.txt
expect_json "$(rails ok) == 2" doctor "$address"
