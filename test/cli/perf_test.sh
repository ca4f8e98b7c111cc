#!/bin/bash
# What sluice perf runs and reports. How fast it is, is for the benchmarks.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

expect_output '^ +8 +20( +[0-9]+\.[0-9]{2}){5}$' sluice perf --case latency --size 8 -n 20
expect_output '^ +65536 +[0-9]+( +[0-9.]+){3}$' sluice perf --case bandwidth --size 64K -d 10ms

expect_json '
  (.results | map([.case, .send_depth, .receive_depth, .pieces]) | unique) == [
    ["bandwidth", 8, 8, 1], ["latency", 1, 1, 1], ["rate", 64, 64, 1], ["read", 8, 1, 1],
    ["scatter", 8, 8, 64]]
  and (.results | length == 15 and all(.iterations == 11 and .seconds > 0))
  and (.results | map(select(.case == "latency"))
    | all(0 < .min_us and .min_us <= .median_us and .median_us <= .max_us
          and 2 * .iterations * .mean_us <= .seconds * 1e6))
  and (.results | map(select(.case != "latency"))
    | all(.bytes_per_second * .seconds - .size * .iterations | fabs < 1))
  and (.results | map(select(.size == 262144)) | all(.per_iteration.server.work_requests >= 1))' \
  perf --size 0,8,256K --iterations 11

expect_json '.results[0] | .send_depth == 3 and .receive_depth == 3 and .pieces == 5' \
  perf --case bandwidth --size 100K -n 10 --depth 3 --pieces 5 --memory heap --dialect stock

expect_json '[.results[].iterations] == [20, 20]' perf --wait --case latency,read --size 100K -n 20

# The two roles apart.
address=$(free_address)
expect_status 1 'failed with BMI_E' sluice perf --connect "$address"
start_sluice server.txt perf --listen "$address"
await "the server" grep -q Serving server.txt
expect_json '.results | length == 1' perf --connect "$address" --case rate --size 8 -n 200
wait "$started" || fail "the server exited with status $?: $(<server.txt)"
