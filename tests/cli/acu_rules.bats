#!/usr/bin/env bats
# acu's rules: each names its fault and its line, and says nothing of the twin that lacks it.

load acu_helpers

setup_file() {
    profile_once kernels "$BUILD/gpu/kernels" 128
    profile_once bad "$FAULTS"
    profile_once good "$FAULTS" fixed
    profile_once healthy "$FAULTS" healthy
}

# problems REPORT KERNEL COLUMNS: a row for each, the most gainful first.
problems() {
    query "SELECT $3 FROM page WHERE Problem != ''" \
        acu -i "$REPORTS/$1.acurep" -k "$2" --page summary --csv
}

# blames KERNEL TITLE EVIDENCE: its one problem is on the line that a comment marks.
blames() {
    run -0 problems bad "$1" "Problem, Line"
    assert_output "$2|$(line_of "$FAULTS_SOURCE" "// $1")"
    run -0 problems bad "$1" "Evidence || ' ' || Remedy"
    assert_output --regexp "$3"
}

@test "kernels.cu: the stride, the stores, the conflict and the divergence are named" {
    source=$ROOT/bench/kernels.cu
    run -0 problems kernels gather_stride8 "Problem, Line, Evidence"
    assert_output --regexp "^Uncoalesced global loads\|$(line_of "$source" '8LL) % count')\|.*stride of 8 elements"
    run -0 problems kernels transpose_naive "Problem, Line"
    assert_output "Uncoalesced global stores|$(line_of "$source" 'out[col * n + row]')"
    run -0 problems kernels "transpose_tiled<0>" "Problem, Line"
    assert_output "Bank conflicts in shared loads|$(line_of "$source" '= tile[tx][ty]')"
    run -0 problems kernels divergent "Problem, Line"
    assert_line --index 0 "Divergent branch|$(line_of "$source" 'value != 1')"
}

@test "kernels.cu: saxpy, the padded transpose and the block sums are not accused" {
    for kernel in saxpy "transpose_tiled<1>" block_sums; do
        run -0 problems kernels "$kernel" Problem
        assert_output ""
    done
}

@test "each kernel's limit is named" {
    acu --quiet -o large -k 'regex:saxpy|divergent|tiled|histogram' "$BUILD/gpu/kernels" 160
    run -0 query "SELECT DISTINCT substr([Kernel Name], 1, instr([Kernel Name], '(') - 1), [Limit]
        FROM page" acu -i large.acurep --page summary --csv
    assert_line "saxpy|Memory-bound (DRAM)"
    assert_line "void transpose_tiled<0>|Memory-bound (L1/shared)"
    assert_line "sgemm_tiled|Memory-bound (L1/shared)"
    assert_line "divergent|Compute-bound (issue)"
    run -0 problems bad total "[Limit]"
    assert_output "Memory-bound (atomics)"
    run -0 problems bad lonely "[Limit]"
    assert_output --regexp "^Latency-bound"
}

@test "uncoalesced accesses get the remedy that suits their pattern" {
    blames fields "Uncoalesced global loads" "24 sectors .* in 4\. .*24 bytes apart.*each field"
    blames columns "Uncoalesced global stores" "32 sectors .*512 bytes apart.*threadIdx.x run along"
    blames gather "Uncoalesced global loads" "no steady stride.*Sort or group"
}

@test "bank conflicts, contended atomics and local arrays" {
    blames tile "Bank conflicts in shared stores" "32 passes.*Pad each row of the array by 4 bytes"
    blames total "Contended global atomics" "32 lanes of a warp update one address"
    blames table "Arrays in local memory" "local memory"
}

@test "divergence is blamed on the branch or the loop, and not on the bounds check" {
    blames branches "Divergent branch" "same across a warp"
    blames trips "Divergent branch" "leave this loop at different times"
}

@test "accidental doubles, and products without tensor cores" {
    blames literal "Accidental double precision" "narrowed again.*0\.5f"
    blames product "Idle tensor cores" "262,144 multiply-adds"
}

@test "spills, occupancy and the launch's shape" {
    run -0 query "SELECT [Kernel Name], Problem, Evidence, Remedy FROM page" \
        acu -i "$REPORTS/bad.acurep" --page summary --csv --print-kernel-base function
    assert_line --regexp "^crowded\|Register spills\|Beyond its 32 registers"
    assert_line --regexp "^hoard\|Low occupancy\|.* 25%.*shared memory \(100 KiB.*4 blocks, use at most 56 KiB"
    assert_line --regexp "^ragged\|Partly empty warps\|Blocks of 40 threads leave 38%"
    assert_line --regexp "^lonely\|Small grid\|A grid of 2 blocks"
    assert_line --regexp "^tail\|Tail wave\|Its 133 blocks .*Launch 132 blocks"
}

@test "what limits occupancy is told even where it is no problem" {
    run -0 acu -i "$REPORTS/good.acurep" -k crowded --section Occupancy
    assert_line " INF  Occupancy"
    assert_output --partial "limited by registers"
}

@test "the corrected twins and the healthy kernels have no problem" {
    run -0 --separate-stderr problems good regex:. "[Kernel Name], Problem"
    assert_output ""
    run -0 problems healthy regex:. "[Kernel Name], Problem"
    assert_output ""
    run -0 acu -i "$REPORTS/healthy.acurep" --page summary
    assert_line --partial "Summary of 7 launches of 7 kernels"
    assert_line --partial "The rules find no fault in"
}

@test "problems are ranked by gain within a kernel, and by the kernel's weight between them" {
    acu --quiet -o kmeans -c 4 --kill yes "$BUILD/examples/kmeans"
    run -0 query "SELECT Problem, [Gain (%)] + 0 >= lead([Gain (%)] + 0, 1, 0) OVER () FROM page
        WHERE Problem != ''" acu -i kmeans.acurep --page summary --csv
    assert_output $'Uncoalesced global atomics|1\nContended global atomics|1'
    run -0 acu -i "$REPORTS/bad.acurep" --page summary -k 'regex:total|literal'
    assert_line --regexp "^1\. total"
    assert_line --regexp "^2\. literal"
}

@test "a rule that lacks data says so" {
    acu --quiet -o few -k tile --metrics launch__block_size,launch__grid_size "$FAULTS"
    run -0 acu -i few.acurep --page summary
    assert_line "Not checked (bank_conflicts): memory_l1_wavefronts_shared was not collected."
    refute_output --partial "no fault"
    edited "$REPORTS/bad.acurep" "DELETE FROM instruction_values"
    run -0 acu -i edited.acurep -k tile --page details
    assert_line --regexp "N/A  Not checked \(bank_conflicts\): .* was not collected by instruction"
}

@test "a launch that faulted gets no advice" {
    run acu --page summary "$FAULTS" fault
    assert_line --regexp "set_flag +Not known"
    assert_line "Not checked: 1 launch with incomplete counts."
}

@test "with no line information the instruction is blamed" {
    edited "$REPORTS/bad.acurep" "UPDATE instructions SET source = NULL, line = NULL"
    run -0 acu -i edited.acurep -k tile --page summary
    assert_line --regexp "^1\. tile<false>: Bank conflicts in shared stores, PTX line [0-9]+"
    assert_line --partial "| st.shared"
    assert_line "Build with -lineinfo to see source lines in place of PTX."
}

@test "a debug build is pointed out" {
    edited "$OLD_REPORT" "UPDATE code SET text = replace(text, '.target sm_90', '.target sm_90, debug')"
    run -0 acu -i edited.acurep --page summary
    assert_line --partial "Code built with -G is not optimised"
    run -0 acu -i "$OLD_REPORT" --page summary
    refute_output --partial -G
}

@test "--rule and --apply-rules choose the rules" {
    run -0 query "SELECT DISTINCT [Rule Name] FROM page WHERE [Rule Name] != ''" \
        acu -i "$REPORTS/bad.acurep" --csv --rule spills --rule tail_wave
    assert_output $'spills\ntail_wave'
    run -0 acu -i "$REPORTS/bad.acurep" --apply-rules no
    refute_output --regexp "OPT|INF|Summary"
}

@test "the manual describes every rule" {
    run -0 query "SELECT Identifier FROM page" acu --list-rules --csv
    for rule in "${lines[@]}"; do
        grep -qF "| \`$rule\` |" "$ROOT/docs/acu/rules.md" || fail "$rule is missing"
    done
}

# These two were measured on an H100: `faults`, and `kernels 2048` with --set full.

@test "on a GPU's values, each fault is named on its line" {
    run -0 query "SELECT substr([Kernel Name], 6, instr([Kernel Name], '<') - 6) || ' ' ||
        [Rule Name] || ' ' || Line FROM page" acu -i "$ROOT/tests/fixtures/h100_faults.acurep" --page summary --csv
    local expected
    for expected in "fields uncoalesced_access 24" "columns uncoalesced_access 30" \
        "gather uncoalesced_access 36" "tile bank_conflicts 43" "total atomic_contention 54" \
        "branches divergence 63" "trips divergence 75" "literal double_precision 84" \
        "product idle_tensor_cores 107" "table local_arrays 116" "crowded spills 127" \
        "hoard occupancy " "ragged partial_warps " "lonely small_grid " "tail tail_wave "; do
        assert_line "$expected"
    done
}

@test "on a GPU's values, sound kernels are not accused, and the source page has stalls" {
    local report=$ROOT/tests/fixtures/h100_kernels.acurep
    run -0 query "SELECT substr([Kernel Name], 1, instr([Kernel Name], '(') - 1), [Limit], Problem
        FROM page ORDER BY 1" acu -i "$report" --page summary --csv
    assert_output "divergent|Compute-bound (issue)|Divergent branch
gather_stride8|Memory-bound (L2)|Uncoalesced global loads
saxpy|Memory-bound (DRAM)|
transpose_naive|Memory-bound (L2)|Uncoalesced global stores
void transpose_tiled<0>|Memory-bound (L1/shared)|Bank conflicts in shared loads
void transpose_tiled<1>|Latency-bound|"
    run -0 acu -i "$report" -k gather_stride8
    assert_output --regexp "a stride of.+8.+elements"
    assert_line --partial "Where warps wait"
    refute_line --partial PTX
    run -0 acu -i "$report" -k saxpy --print-source cuda,sass
    assert_line --regexp "Long Scoreboard [0-9]+% +131072 +32.0 +FFMA"
    run -0 acu -i "$report" --page session
    assert_line --regexp "^ Device 0 +link to the host +1 x PCIe$"
    run -3 acu compare "$report" "$report" --fail-if 'instructions>100000000'
    assert_output --partial "divergent: smsp__inst_executed.sum is 145,"
}

@test "with no lines, a stall's share is that of one instruction" {
    edited "$ROOT/tests/fixtures/h100_kernels.acurep" "UPDATE instructions SET line = NULL"
    local expected
    expected=$(sqlite3 edited.acurep "SELECT printf('SASS 0x%x.+ %.0f%% of the samples', address,
        100.0 * max(value) / sum(value)) FROM instruction_metrics
        WHERE launch = 0 AND metric = 'smsp__pcsamp_sample_count'")
    run -0 acu -i edited.acurep -k saxpy --rule stalls --page details
    assert_output --regexp "Where warps wait at $expected"
}

@test "with no counters, only a kernel that lasts is blamed for its grid" {
    local rules="SELECT [Rule Name] FROM page" duration
    for duration in 2000 200000; do
        edited "$ROOT/tests/fixtures/h100_faults.acurep" "
            DELETE FROM launch_values WHERE metric IN
                (SELECT id FROM metrics WHERE name = 'gpc__cycles_elapsed.max');
            UPDATE launch_values SET value = $duration WHERE metric IN
                (SELECT id FROM metrics WHERE name = 'gpu__time_duration.sum')"
        query "$rules" acu -i edited.acurep -k lonely --page summary --csv >"rules-$duration"
    done
    run -1 grep small_grid rules-2000
    grep small_grid rules-200000
}

@test "a load of 16 bytes is not told to become a float4" {
    edited "$ROOT/tests/fixtures/h100_kernels.acurep" "UPDATE instruction_values SET value = 16
        WHERE metric IN (SELECT id FROM metrics WHERE name GLOB '*access_size*')"
    run -0 acu -i edited.acurep -k gather_stride8 --page summary
    assert_line --partial "adjacent 16-byte pieces"
}
