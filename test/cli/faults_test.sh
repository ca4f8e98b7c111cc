#!/bin/bash
# A run with faults, in each dialect.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

# A busy machine fits fewer faults into the time, so the run is ended only once they have told.
for dialect in auto stock; do
  start_sluice run.txt stress --faults --fault-interval 50ms --clients 3 --workload mixed \
    --dialect "$dialect" --duration 200s
  await "jobs to be given up" grep -qE '^ +([2-9]|[1-9][0-9]+) s .* given up|FAILED' run.txt
  kill -TERM "$started" || true
  wait "$started" || fail "the run exited with status $?: $(<run.txt)"
  grep -q '^PASSED.*every operation accounted for' run.txt || fail "no result: $(<run.txt)"
  rm run.txt
done

expect_json '.passed and .clients.jobs_done >= 2 * 8 and .server.faults.kill == 0
  and ([.server, .clients] | all(.abandoned == 0 and .posted == .succeeded + .failed + .cancelled))' \
  stress --faults --fault-kinds cancel,stop --fault-interval 20ms --clients 2 --duration 1s
