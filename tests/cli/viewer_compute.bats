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
