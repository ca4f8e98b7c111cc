#!/bin/bash
# Each workload and each way of running, end to end.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

whole='.passed and ([.server, .clients] | all(.posted > 0 and .succeeded == .posted))'

expect_output '^PASSED: .* no errors' sluice stress --clients 2 --duration 300ms

expect_json "$whole"' and .options == "send_window=4" and .server.counters.peak_window <= 4
  and .jobs.read.count == 24 and .jobs.write.bytes == 24 * 262144 and .jobs.request.count == 24
  and .jobs.read.median_us > 0 and .jobs.read.median_us <= .jobs.read.max_us' \
  stress --workload read,write,request --clients 3 --count 8

expect_json "$whole"' and .clients.jobs_done == 2 * 3 * 20 and .server.jobs_done == 120' \
  stress --workload mixed --clients 2 --threads 3 --count 20 --seed 7
mv result.json first.json
expect_json ".bytes == $(jq .bytes first.json)" stress -w mixed -c 2 -t 3 -n 20 --seed 7
expect_json ".bytes != $(jq .bytes first.json)" stress -w mixed -c 2 -t 3 -n 20 --seed 8

expect_json "$whole"' and .jobs.read.bytes == 0' stress -w read,write -c 1 -n 2 --size 0
expect_json "$whole"' and .jobs.write.bytes == 5000000 and .clients.posted == 2 * (5 + 4)' \
  stress -w read,write -c 1 -n 1 --size 5MB --message-size 1M --pieces 1000

# The environment comes before the defaults, and a flag before the environment.
SLUICE_OPTIONS=send_window=2 expect_json '.options == "send_window=2"' stress -c 1 -n 1
SLUICE_OPTIONS=send_window=2,spin_us=0 expect_json '.options == "spin_us=0,send_window=3"' \
  stress -c 1 -n 1 --send-queue 3
SLUICE_OPTIONS=no_such_key=1 expect_status 1 no_such_key sluice stress -c 1 -n 1

# The two roles apart.
address=$(free_address)
expect_status 1 'FAILED: client 1: .* failed with BMI_E' sluice stress --connect "$address" -c 1
start_sluice server.txt stress --listen "$address"
await "the server" grep -q serving server.txt
expect_status 1 'FAILED: the server: cannot listen' sluice stress --listen "$address"
expect_json '.passed and .clients.jobs_done == 12 and (has("server") | not)' \
  stress --connect "$address" --clients 2 --count 2
kill -TERM "$started"
wait "$started" || fail "the server exited with status $?: $(<server.txt)"
grep -q ^PASSED server.txt || fail "the server gave no result: $(<server.txt)"
