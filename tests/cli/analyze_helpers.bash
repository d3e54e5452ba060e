# shellcheck shell=bash
# For the tests of asys analyze and asys compare.

simulate() {
    python3 "$ROOT/tests/cli/analyze/simulate.py" "$@"
}

# ask FILTER ARGUMENT... runs jq on the analysis. `ms` turns nanoseconds into milliseconds.
ask() {
    asys analyze -q -f json "${@:2}" >answer.json || return
    jq --raw-output --compact-output "def ms: . / 1e5 | round / 10; $1" answer.json
}

# "RULE CAUSE MILLISECONDS RANGE" for each finding, in order and joined by "; ".
findings() {
    ask '[.findings[] | "\(.rule) \(.cause) \(.time_per_step_ns | ms) \(.range)" | rtrimstr(" ")] | join("; ")' "$@"
}
