#!/bin/bash
# Memory windows, which the method uses on Soft-RoCE only when it is told to.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

if [[ $SLUICE_TEST_DEVICE == soft ]]; then
  export SLUICE_SOFT=profile=rxe
elif [[ ${SLUICE_TEST_PORT-rxe} != rxe* ]]; then
  skip "the device is not Soft-RoCE, so it may have no windows"
fi

# Mixed jobs make one process both bind windows and invalidate its peer's or, in stock's dialect,
# its own.
for case in native:4 native:0 stock:4; do
  send_queue=${case#*:}
  SLUICE_OPTIONS=memory_windows=on,dialect=${case%:*} expect_json '.passed and ([.server, .clients] | all(.failed == 0
    and .counters.window_binds > 0 and .counters.refusals == 0 and .counters.reconnects == 0))' \
    stress --workload read,write,mixed --clients 2 --count 16 --send-queue "$send_queue"
done
