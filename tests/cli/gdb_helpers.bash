# shellcheck shell=bash
# shellcheck disable=SC2154 # bats sets $lines and $output.
# For tests of ppu-gdb, after `load helpers`. $ASIGHT_GDB names another GDB to run them with.

CASES=$BUILD/tests/gdb/cases.debug

# line MARK [FILE]: the number of the line in tests/gdb/ that ends with @MARK.
line() {
    grep -n "@$1\$" "$ROOT/tests/gdb/${2:-cases.cu}" | cut -d: -f1
}

at() {
    echo "${2:-cases.cu}:$(line "$@")"
}

# debug 'PROGRAM [ARGUMENT...]' COMMAND...: a bare PROGRAM is a case of cases.cu, built with -G.
debug() {
    local program=$1 command commands=()
    [[ $program == */* ]] || program="$CASES $program"
    for command in "${@:2}"; do
        commands+=(-ex "$command")
    done
    # shellcheck disable=SC2086 # The program comes with its arguments.
    HOME=$PWD run timeout 120 ppu-gdb -q -batch -iex 'set debug-file-directory /absent' \
        "${commands[@]}" --args $program
    refute_output --regexp 'Traceback|Python Exception|internal-error'
}

# assert_in_order PATTERN...: lines of the output match these extended expressions, in this order.
assert_in_order() {
    local each
    for each in "${lines[@]}"; do
        (($#)) || return 0
        [[ ! $each =~ $1 ]] || shift
    done
    (($# == 0)) || fail "no later line matches: $1"$'\n'"$output"
}

# The pattern of a line of source as GDB lists it.
source_line() {
    echo "^$(line "$@")[[:space:]].*@$1\$"
}

focus() {
    echo "Switching focus.* block \\($1,0,0\\), thread \\($2,0,0\\)"
}
