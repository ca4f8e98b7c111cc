#!/bin/bash
# The preload gives ib:// and rdma:// to mock hosts that were built with bmi_tcp alone.
# shellcheck source=test/lib.sh
. "$SLUICE_SOURCE_DIR/test/lib.sh"

core=$SLUICE_SOURCE_DIR/test/preload/mock_core.c
read -ra compiler <<<"$(make_variable CC) -O2"
read -ra build_flags <<<"$(make_variable CFLAGS)" # A sanitizer must be in the program itself.
echo 'int use_bmi(int, char**); int main(int n, char** words) { return use_bmi(n, words); }' >main.c
export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 # The mock drops no address.

# server|client NAME FLAG...
server() { "${compiler[@]}" -rdynamic -o "$1" main.c "$core" "${@:2}"; }
client() {
  "${compiler[@]}" -shared -fPIC -DCLIENT -o "lib$1.so" "$core" "${@:2}"
  "${compiler[@]}" -o "$1" main.c -L. "-l$1" -Wl,-rpath,"$PWD"
}
run() { "$SLUICE" run "$@"; }
unchecked() { LD_PRELOAD=libsluice-preload.so "$@"; }
all='^\+bmi_ib \+bmi_rdma \+bmi_tcp done$'

server plain
expect_failure '^failed$' ./plain -- bmi_ib
expect_output "$all" run ./plain -- bmi_ib bmi_rdma bmi_tcp
expect_output '^\+bmi_tcp \+bmi_rdma done$' run ./plain -- bmi_tcp bmi_rdma
expect_output '^\+bmi_ib \+bmi_tcp done$' run ./plain ib://b:1 tcp://b:1 -- bmi_ib
expect_failure '^failed$' run ./plain -- bmi_gm
server hardened -s -pie -fPIE -Wl,-z,relro,-z,now
expect_output "$all" run ./hardened -- bmi_ib bmi_rdma bmi_tcp

client tool
expect_output "$all" run ./tool ib://b:1 rdma://b:1 ib://c:1 tcp://b:1 rdma://c:1
expect_output '^\+bmi_tcp \+bmi_ib done$' run ./tool tcp://b:1 ib://c:1,tcp://c:1 ib://d:1 tcp://d:1
expect_output '^\+bmi_ib \+bmi_tcp done$' run ./tool tcp://b:1 -- bmi_ib
expect_failure 'failed$' run ./tool ib://no-port
"${compiler[@]}" "${build_flags[@]}" -o load "$SLUICE_SOURCE_DIR/test/preload/load.c" -ldl
expect_output "$all" run ./load ./libtool.so use_bmi ib://b:1 rdma://b:1 tcp://b:1

# What cannot work is refused beforehand. Without that check it is explained, and TCP still works.
client old -DBEFORE_2_9_8
expect_failure 'cannot take over: .* older than 2\.9\.8' run ./old
expect_failure 'old cannot be given bmi_ib: .* older than 2\.9\.8' unchecked ./old ib://b:1
expect_output '^\+bmi_tcp done$' unchecked ./old tcp://b:1
client symbolic -Wl,-Bsymbolic-functions && expect_failure 'cannot take over: .* -Bsymbolic' run ./symbolic
server archive -DCLIENT && expect_failure 'cannot take over: .* libpvfs2\.a' run ./archive
echo 'const char bmi_ib_ops[200];' >ib.c && server half -DCLIENT ib.c
expect_output 'only one scheme will work: .* without rdma://, which is a client' run ./half
server unclear -DSECOND_LIST
expect_failure 'cannot be given bmi_ib: its list of methods was not found' run ./unclear -- bmi_ib
