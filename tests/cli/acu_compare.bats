#!/usr/bin/env bats
# acu compare.
# shellcheck disable=SC2154 # bats sets $stderr.

load acu_helpers

setup_file() {
    local kernels='regex:^(fields|tile|hoard|literal)$'
    profile_once bad -k "$kernels" "$FAULTS"
    profile_once good -k "$kernels" "$FAULTS" fixed
    profile_once once "$FAULTS" loop 1
    profile_once thrice "$FAULTS" loop 3
    export BAD=$REPORTS/bad.acurep GOOD=$REPORTS/good.acurep
    export ONCE=$REPORTS/once.acurep THRICE=$REPORTS/thrice.acurep
}

@test "it shows what moved, and which problems went or came" {
    run -0 acu compare "$BAD" "$GOOD" -k tile
    assert_line --regexp "^tile<true>, which was tile<false>: an estimated [0-9]+% less work$"
    assert_line --regexp "^ Bank conflicts +31744 +0 +-100\.0%$"
    assert_line --regexp "^ Fixed: Bank conflicts in shared stores, faults.cu:[0-9]+$"
    refute_output --partial "Global load sectors"
    run -0 acu compare "$GOOD" "$BAD" -k tile
    assert_line --regexp "^ New: +Bank conflicts in shared stores"
}

@test "two runs of one program differ in nothing" {
    acu --quiet -o again "$FAULTS" loop 3
    run -0 acu compare "$THRICE" again.acurep --all --fail-if 'regex:.>+0,regex:.<-0'
    assert_line "Unchanged: fields<false>, set_flag"
    assert_line --partial passed
}

@test "--fail-if refuses added conflicts and sectors, and passes their removal" {
    run -3 --separate-stderr acu compare "$GOOD" "$BAD" --fail-if 'bank_conflicts>+0' --fail-if 'sectors>+5%'
    assert_regex "$stderr" "FAILED bank_conflicts>\+0: tile<false>: .* went from 0 to 31,744"
    assert_regex "$stderr" "FAILED sectors>\+5%: fields<false>: .* went from 2,048 to 7,168, \+250\.0%"
    assert_equal "$(wc -l <<<"$stderr")" 2
    run -0 acu compare "$BAD" "$GOOD" --fail-if 'bank_conflicts>+0,sectors>+5%'
    run -0 acu compare "$GOOD" "$BAD" --fail-if 'sectors>+250%'
}

@test "a condition can be a level or a fall, on any metric" {
    run -3 acu compare "$BAD" "$BAD" --fail-if 'occupancy<50%'
    assert_line --regexp "FAILED occupancy<50%: hoard<false>: .* is 25$"
    run -3 acu compare "$GOOD" "$BAD" --fail-if 'cu__maximum_warps_avg_per_active_cycle<-50%'
    run -3 acu compare "$GOOD" "$BAD" --fail-if 'ptx__inst_executed_op_fp64.sum>0'
    run -0 acu compare "$BAD" "$GOOD" --fail-if 'ptx__inst_executed_op_fp64.sum>0'
}

@test "counts add up over launches, unless --per-launch averages them" {
    run -3 acu compare "$ONCE" "$THRICE" --fail-if 'sectors>+0'
    run -3 acu compare "$ONCE" "$THRICE" --per-launch --fail-if 'launches>+0'
    run -0 acu compare "$ONCE" "$THRICE" --per-launch --fail-if 'sectors>+0'
    run -0 acu compare "$ONCE" "$THRICE" --fail-if 'registers>+0'
}

@test "a renamed kernel counts through the total, and --match pairs it" {
    edited "$BAD" "UPDATE functions SET mangled_name = 'new', name = 'new', short_name = 'new'
        WHERE short_name = 'tile'"
    run -3 acu compare "$GOOD" edited.acurep --fail-if 'bank_conflicts>+0'
    assert_line "new: only in the new report"
    assert_line "tile<true>: only in the old report"
    assert_line --partial "FAILED bank_conflicts>+0: all kernels: "
    run -0 acu compare "$GOOD" edited.acurep --match tile=new
    assert_line --partial "new, which was tile<true>"
    run -2 acu compare "$GOOD" edited.acurep --match tile=other
}

@test "what cannot be judged does not pass" {
    run -4 acu compare "$GOOD" "$GOOD" --fail-if 'gpu__time_duration.sum>+5%'
    assert_line --regexp "cannot judge: gpu__time_duration.sum .*GPU"
    run -4 acu compare "$GOOD" "$GOOD" --fail-if 'regex:^dram__>+5%'
    run -4 acu compare "$GOOD" "$OLD_REPORT" --fail-if 'registers>+0'
    edited "$GOOD" "UPDATE facts SET value = 'incomplete' WHERE name = 'state'"
    run -4 acu compare "$GOOD" edited.acurep --fail-if 'sectors>+0'
    run -7 acu --quiet -o failed "$FAULTS" fail
    run -4 acu compare "$ONCE" failed.acurep --fail-if 'sectors>+0'
    assert_line --partial "the new report's run ended with status 7"
    run -0 acu compare "$ONCE" failed.acurep
}

@test "a rotation's totals are not judged, but its means and levels are" {
    edited "$GOOD" "INSERT INTO facts VALUES ('replay_mode', 'rotate')"
    run -4 acu compare "$GOOD" edited.acurep --fail-if 'sectors>+0'
    assert_line --partial "pass --per-launch"
    run -0 acu compare "$GOOD" edited.acurep --per-launch --fail-if 'sectors>+0'
    run -3 acu compare "$GOOD" edited.acurep --fail-if 'registers>1'
}

@test "CSV has a row for each kernel and metric" {
    run -0 query "SELECT Old, New, [Change (%)] FROM page WHERE [Old Kernel] LIKE '%fields<false>%'
        AND [New Kernel] LIKE '%fields<true>%'" acu compare "$BAD" "$GOOD" --csv --metrics sectors,launches
    assert_output $'7168|2048|-71.43\n1|1|0'
}

@test "wrong options and unreadable reports have their own statuses" {
    run -2 acu compare "$GOOD"
    run -2 acu compare "$GOOD" "$BAD" --fail-if sectors
    assert_output --partial "quote it in a shell"
    run -2 acu compare "$GOOD" "$BAD" --fail-if 'bank_conflict>+0'
    assert_output --partial "Did you mean bank_conflicts"
    run -1 acu compare "$GOOD" missing.acurep
    assert_output "acu: cannot open missing.acurep: No such file or directory"
    run -1 acu compare "$GOOD" "${BAD%.acurep}"
    assert_output --partial "Did you mean $BAD?"
    run -1 acu compare "$GOOD" "$BAD" -k nothing
    assert_line "  tile"
}
