#!/bin/bash
# The manual pages and the completion, against the program.
# shellcheck source=test/cli/lib.sh
. "$SLUICE_SOURCE_DIR/test/cli/lib.sh"

for file in doc/options.md man/sluice.7; do
  "$SLUICE_SOURCE_DIR/scripts/with-options" "$SLUICE" "$SLUICE_SOURCE_DIR/$file" >fresh
  diff "$SLUICE_SOURCE_DIR/$file" fresh || fail "$file is out of date; run ./dev docs"
  grep -q send_window fresh || fail "$file has lost its list of options"
done

# Each subcommand has a section, which names no flag that the subcommand lacks.
page=$(sed 's/\\-/-/g' "$SLUICE_SOURCE_DIR/man/sluice.1")
for command in $("$SLUICE" --help | sed -n '/^Subcommands/,/^$/s/^  \([a-z]\+\) .*/\1/p'); do
  section=$(sed -n "/^\.SS sluice $command\$/,/^\.S[SH]/p" <<<"$page")
  [[ -n $section ]] || fail "sluice(1) has no section on $command"
  help=$("$SLUICE" "$command" --help)
  while read -r flag; do
    grep -qwe "$flag" <<<"$help" || fail "sluice $command has no $flag"
  done < <(grep -oE -e '--[a-z][a-z-]+' <<<"$section")
done

# shellcheck source=completion/sluice
. "$SLUICE_SOURCE_DIR/completion/sluice"
# Takes EXPECTED WORD...
completes() {
  COMP_WORDS=("$SLUICE" "${@:2}") COMP_CWORD=$(($# - 1))
  _sluice
  [[ ${COMPREPLY[*]} == "$1" ]] || fail "'${*:2}' completes to '${COMPREPLY[*]}', not '$1'"
}
completes doctor doc
completes --prometheus stat --pro
completes 'ib rdma' perf --scheme ''
touch pvfs2tab
completes pvfs2tab doctor --config pv
