# shellcheck shell=bash disable=SC2154
# Holds real output of `sluice stat --prometheus` against the alert rules. Each server counts as a
# host of its own. The rules take up to an hour to fire, so promtool is given the scrapes 15 seconds
# apart, and then 75 minutes in which each gauge stays and each counter grows as it last did.

rules=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../packaging/sluice-alerts.yml")

needs_promtool() { command -v promtool >/dev/null || skip "promtool is not installed"; }

# Adds a line with the time, or with scrape_time, and one for each series that a rule uses.
scrape() {
  local n hosts=()
  for n in 1 2 3; do hosts+=(-e "s/\{pid=\"$(<server$n.pid)\"/{instance=\"server$n\"/"); done
  echo "time ${scrape_time-$EPOCHREALTIME}" >>scrapes
  "$sluice" stat --prometheus | grep -wF "$(grep -oE 'sluice_[a-z_]+' "$rules")" | grep -v '^#' |
    sed -E "${hosts[@]}" -e 's/\{pid=/{instance="clients",pid=/' >>scrapes
}

series_for_promtool() {
  awk '$1 == "time" { time[++last] = $2; next }
    { value[$1, last] = $2; names[$1] }
    END {
      for (name in names) {
        values = ""
        for (i = 1; i < last; ++i) values = values sample(name, i) " "
        grows = name ~ /_total[{]/ && (name, last - 1) in value
        step = grows ? 15 * (value[name, last] - value[name, last - 1]) / (time[last] - time[last - 1]) : 0
        values = values sample(name, last) ((name, last) in value ? sprintf("+%.3fx300", step) : "")
        printf "      - {series: \047%s\047, values: \047%s\047}\n", name, values
      }
    }
    function sample(name, i) { return (name, i) in value ? value[name, i] : (name, i - 1) in value ? "stale" : "_" }' scrapes
}

# expect_firing MATCHERS SAMPLES
expect_firing() {
  cat >alerts.yml <<END
rule_files: [$rules]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
$(series_for_promtool)
    promql_expr_test:
      - expr: group by (alertname, instance) (max_over_time(ALERTS{alertstate="firing"$1}[75m]))
        eval_time: 75m
        exp_samples: [$2]
END
  promtool test rules alerts.yml || fail "the alerts are not as expected"
}

# expect_fired NAME HOST
expect_fired() {
  expect_firing ",alertname=\"$1\",instance=\"$2\"" "{labels: '{alertname=\"$1\",instance=\"$2\"}', value: 1}"
}

# The same, after two fresh scrapes.
expect_alert() {
  scrape && sleep 2 && scrape
  expect_fired "$@"
}

expect_no_alert() {
  (($(grep -c '^sluice_up{instance="server.* 1$' scrapes) == 3 * $(grep -c ^time scrapes))) || fail "a scrape lacks a server"
  expect_firing '' ''
}
