#!/usr/bin/env bats
# asight-ui on reports of acu.

load acu_helpers

setup_file() {
    [[ -x $BUILD/lib/asight/asight-viewer ]] && command -v Xvfb xdotool >/dev/null || return 0
    profile_once before "$FAULTS"
    profile_once after -k regex:tile "$FAULTS" fixed
}

setup() {
    [[ ${REPORTS-} ]] || skip "the viewer needs GTK 4, and its tests Xvfb and xdotool"
    enter_test_folder
}

drive() {
    python3 -B "$ROOT/tests/ui/compute.py" "$@"
}

@test "a launch is found in the list, and its advice leads to linked source" {
    drive browse "$REPORTS/before.acurep"
}

@test "a baseline from another report shows differences on each page" {
    drive compare "$REPORTS/before.acurep" "$REPORTS/after.acurep"
}

@test "a GPU's report shows its measured time, and stall reasons by instruction" {
    local report=$ROOT/tests/fixtures/h100_kernels.acurep launch duration address samples stall
    IFS='|' read -r launch duration < <(sqlite3 "$report" "SELECT launch,
        printf('%.3g µs', value / 1000.0) FROM kernel_metrics
        WHERE metric = 'gpu__time_duration.sum' ORDER BY value DESC")
    IFS='|' read -r address samples < <(sqlite3 "$report" "SELECT address, printf('%,d', value)
        FROM instruction_metrics WHERE launch = $launch AND metric = 'smsp__pcsamp_sample_count'
        ORDER BY value DESC")
    stall=$(sqlite3 "$report" "SELECT printf('%,d', max(value)) FROM instruction_metrics
        WHERE launch = $launch AND address = $address AND metric GLOB '*_stalled_*'")
    drive measured "$report" "$duration" "$samples" "$stall"
}

@test "every page takes odd names as text, and survives absurd values" {
    edited "$ROOT/tests/fixtures/h100_kernels.acurep" "
        UPDATE functions SET short_name = '<b>k&amp;' || x'ff';
        UPDATE instructions SET text = '<u>' || x'1bfe' || text, line = line * 1e7 * (id % 2);
        UPDATE launches SET problem = '<i>it faulted';
        UPDATE launch_values SET value = CASE metric % 4 WHEN 0 THEN -value WHEN 1 THEN 9e29
            WHEN 2 THEN 0 ELSE value END"
    drive odd edited.acurep
}
