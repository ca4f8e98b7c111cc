#!/bin/bash
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"
export SLUICE_TEST_DEVICE=soft

command -v promtool >/dev/null || skip "promtool (Debian package prometheus) is not installed"

address=$(free_address)
start_sluice server.txt perf --listen "$address"
server=$started
await "the server" grep -q Serving server.txt
start_sluice client.txt perf --connect "$address" --case latency --iterations 1000000000
has_a_peer() { sluice stat --prometheus "$server" | grep '^sluice_peer_window{' >/dev/null; }
await "the client" has_a_peer

sluice stat --prometheus "$server" "$started" >metrics.txt
promtool check metrics <metrics.txt || fail "promtool objects to: $(<metrics.txt)"
