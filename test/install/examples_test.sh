#!/bin/bash
# Builds the installed examples as a user would, and runs them.
# shellcheck source=test/install/stage.sh
. "$SLUICE_SOURCE_DIR/test/install/stage.sh"

examples=$(dirname "$(find "$stage" -name example.h)")
compile CC -std=c99 -pedantic -o server "$examples/server.c"
compile CC -std=c99 -pedantic -o client "$examples/client.c"

# Sets address and server. Another program may have the port, so try several.
start_server() {
  for _ in {1..20}; do
    address=ib://127.0.0.1:$((10000 + RANDOM % 20000))
    rm -f announcement && mkfifo announcement
    on_device ./server bmi_ib "$address" >announcement 2>server.log &
    server=$!
    if read -r _ <announcement; then return; fi
    grep -q BMI_EADDRINUSE server.log || break
  done
  fail "the server did not start: $(<server.log)"
}

start_server
trap 'on_device ./client "$address" stop &>/dev/null' EXIT
expect_output '^HELLO, SLUICE$' on_device ./client "$address" 'Hello, Sluice'
expect_failure 'request: BMI_E' on_device ./client "$address" "$(printf '%20000s' 'too long')"
expect_output '^STOP$' on_device ./client "$address" stop
trap - EXIT
wait "$server" || fail "the server exited with status $?: $(<server.log)"

expect_failure 'request: BMI_ECONNREFUSED' on_device ./client "$address" hello
