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

rules=$SLUICE_SOURCE_DIR/packaging/sluice-alerts.yml
promtool test rules "$SLUICE_SOURCE_DIR/test/cli/alerts.yml"
while read -r series; do
  grep -q "^$series{" metrics.txt || fail "an alert needs $series, which stat does not give"
done < <(grep -oE 'sluice_[a-z_]+' "$rules")
