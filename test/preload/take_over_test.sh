#!/bin/bash
# The preload and `sluice run`, on mock hosts that are linked in each way that OrangeFS can be.
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

bmi=$SLUICE_SOURCE_DIR/test/preload/mock_bmi.c
read -ra compiler <<<"$(make_variable CC)"
echo 'void BMI_initialize(void); int main(void) { BMI_initialize(); return 0; }' >main.c

# host NAME FLAG...: a program with BMI inside, like the server.
host() { "${compiler[@]}" -o "$1" main.c "$bmi" "${@:2}"; }
# client NAME FLAG...: a program with BMI in a shared library.
client() {
  "${compiler[@]}" -shared -fPIC -o "lib$1.so" "$bmi" "${@:2}"
  "${compiler[@]}" -o "$1" main.c -L. "-l$1" -Wl,-rpath,"$PWD"
}
run() { "$SLUICE" run "$@"; }
expect_status() {
  local status=0
  "${@:2}" &>/dev/null || status=$?
  ((status == $1)) || fail "${*:2} exited with status $status, not $1"
}

stock='^bmi_ib=stock bmi_rdma=stock bmi_tcp=stock $'
taken='^bmi_ib=sluice bmi_rdma=sluice bmi_tcp=stock $'
expect_quiet_take_over() {
  expect_output "$taken" run "$@"
  ! grep -vE "$taken" <<<"$output" || fail "$* printed more: $output"
}

host server -rdynamic
expect_output "$stock" ./server
expect_quiet_take_over ./server
PATH=$PWD:$PATH expect_quiet_take_over -- server --help
host fixed-address -rdynamic -no-pie -s && expect_quiet_take_over ./fixed-address
client tool && expect_quiet_take_over ./tool
client symbolic -Wl,-Bsymbolic && expect_quiet_take_over ./symbolic
client early -DSTARTS_AT_LOAD && expect_quiet_take_over ./early

# A library that asks to be initialised first takes that place from the preload, as libpthread did.
if [[ $(make_variable CFLAGS) == *-fsanitize=address* ]]; then
  echo "skipped one case: ASan's code cannot run before its runtime has started"
else
  client first -DSTARTS_AT_LOAD -Wl,-z,initfirst && expect_quiet_take_over ./first
fi
client earlier -DSTARTS_AT_LOAD -Wl,-z,initfirst,-Bsymbolic-functions
expect_output 'earlier keeps the stock bmi_ib: BMI was running .* libsluice.so.0 first' run ./earlier
expect_output "$stock" run ./earlier
LD_PRELOAD=libsluice.so.0 expect_quiet_take_over ./earlier

# Pages that were writable stay so.
host unsealed -rdynamic -Wl,-z,norelro
expect_output '^bmi_ib=sluice\(rw\) bmi_rdma=sluice\(rw\)' run ./unsealed

# The other way in: a host that is linked against libsluice.
host relinked -rdynamic -DEXTERNAL_TABLES -L"$SLUICE_BUILD_DIR/.libs" -lsluice \
  -Wl,--allow-shlib-undefined
expect_output "$taken" ./relinked
expect_quiet_take_over ./relinked

host old -rdynamic -DBEFORE_2_9_8
expect_output 'old keeps the stock bmi_ib: .* older than 2\.9\.8' run ./old
expect_output "$stock" run ./old
host other-layout -rdynamic -DSLOTS=21
expect_output 'keeps the stock bmi_rdma: its method table is not' run ./other-layout
expect_output "$stock" run ./other-layout

# A library that is loaded later binds to libsluice's tables, and is checked when it starts one.
read -ra build_flags <<<"$(make_variable CFLAGS)" # A sanitizer must be in the program itself.
"${compiler[@]}" "${build_flags[@]}" -o load "$SLUICE_SOURCE_DIR/test/preload/load.c" -ldl
start_late() {
  "${compiler[@]}" -shared -fPIC -DLOADED_LATE -o late.so "$bmi" "$@"
  on_device run ./load ./late.so start_bmi_ib
}
expect_output '^\[E\] sluice: Sluice .* has taken over bmi_ib' start_late
grep -q '^bmi_ib=sluice ' <<<"$output" || fail "the library runs on stock: $output"
expect_output 'load keeps the stock bmi_ib: .* older than 2\.9\.8' start_late -DBEFORE_2_9_8
grep -q '^bmi_ib=stock ' <<<"$output" || fail "the old library runs on Sluice: $output"
expect_failure 'cannot start ib://: its method table is not' start_late -DSLOTS=21

host hidden -s && expect_failure 'cannot take over: .* does not export' run ./hidden
host static -static && expect_failure 'cannot take over: .* statically linked' run ./static
client experimental -DEXPERIMENTAL && expect_failure 'has no bmi_tcp either' run ./experimental
expect_status 125 run ./experimental
cp server foreign && printf '\3\0' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
expect_failure 'another architecture' run ./foreign
if ((EUID == 0)); then
  cp server setuid && chown 1 setuid && chmod u+s setuid
  expect_failure 'cannot take over: .* gains privileges' run ./setuid
fi

# pvfs2-client is judged by the program that it starts.
# shellcheck disable=SC2016
printf '#!/bin/sh\nexec "$0-core"\n' >pvfs2-client && chmod +x pvfs2-client
cp server pvfs2-client-core && expect_quiet_take_over ./pvfs2-client
expect_failure 'hidden has BMI linked in' run ./pvfs2-client -f -p ./hidden
expect_failure 'hidden has BMI linked in' run ./pvfs2-client --path=./hidden
cp static pvfs2-client-core && expect_failure 'core is statically linked' run ./pvfs2-client

# Anything else runs unharmed, with its own arguments and status, and passes the preload on.
printf '#!/bin/sh\n./server | cat\n' >script && chmod +x script
expect_output 'cannot tell .* is a script' run ./script
expect_output "$taken" run ./script
expect_output '^<\[a,b\]><><--><-h>$' run printf '<%s>' '[a,b]' '' -- -h
expect_status 7 run sh -c 'exit 7'
expect_status 127 run ./absent
expect_status 126 run ./main.c
expect_status 2 run
head -c 700 server >truncated && chmod +x truncated
expect_failure 'cannot tell' run ./truncated
