#!/usr/bin/env bats
# acu on a stand-in GPU: see tests/counts/standin/counting.h. tests/gpu/test_acu.py uses a real one.
# shellcheck disable=SC2154 # bats sets $stderr.

load acu_helpers

JOB=$BUILD/tests/counts/standin/job
COUNTER=smsp__inst_executed.sum

setup() {
    enter_test_folder
    unset ASIGHT_BACKEND
    export LD_LIBRARY_PATH=${JOB%/*}
}

# profile OPTION... KERNEL...: the options are joined to their values.
profile() {
    local options=()
    while [[ $1 == -* ]]; do options+=("$1") && shift; done
    run "-${STATUS:-0}" --separate-stderr acu -fo r --quiet --metrics $COUNTER "${options[@]}" "$JOB" "$@"
}

# values [METRIC [EXPRESSION]]
values() {
    sqlite3 r.acurep "SELECT group_concat(kernel || '=' || ${2:-coalesce(value, unavailable)}, ', ')
        FROM (SELECT * FROM kernel_metrics WHERE metric = '${1:-$COUNTER}' AND instance = ''
              ORDER BY launch)"
}

@test "kernel replay takes every pass, and leaves memory as one launch would" {
    profile --metrics=sectors a:2 b:3 a:4
    assert_output "3 kernels"
    assert_equal "$(values)" "a=2, b=3, a=4"
    assert_equal "$(values memory_l2_theoretical_sectors_global)" "a=16, b=24, a=32"
    assert_equal "$(values $COUNTER assembled_from)" ""
    assert_equal "$(sqlite3 r.acurep "SELECT name, backend FROM devices")" "Stand-in GPU|gpu"
}

@test "a kernel that is refused in a pass still does its work" {
    profile large a:2
    assert_output "2 kernels"
    assert_regex "$(values)" "^large=the driver refused the launch while .*701., a=2$"
    assert_regex "$stderr" "some values of large, .* are missing"
}

@test "rotation takes a pass from each like launch, and says so" {
    # shellcheck disable=SC2046 # Each is a word.
    profile --replay-mode=rotate once:9 $(for _ in {1..8}; do echo a:2 b:3; done)
    assert_output "17 kernels"
    # The first a follows another kernel than the rest do.
    local few="the kernel was not launched often enough for every pass"
    assert_equal "$(values)" "b=3, a=2, b=3, a=2, once=$few, a=$few"
    assert_regex "$stderr" "Launches and Time % are not the program's"
    assert_regex "$stderr" "2 of the results lack values, since all the passes take at least 4 launches"
    run -0 acu -i r.acurep -c 1
    assert_line --partial "$COUNTER is assembled from 3 launches"
}

@test "a launch that is only timed has its own time, not that of the flush before it" {
    profile --replay-mode=rotate --metrics=gpu__time_duration.sum a b c
    assert_equal "$(values gpu__time_duration.sum)" "a=5000, b=5000, c=5000"
}

@test "application replay runs the program for each pass, with the same filters" {
    profile --replay-mode=application -s1 -c2 a:2 b:3 b:3 a:5
    assert_equal "$(grep -c "^4 kernels" <<<"$output")" 4
    assert_equal "$(values)" "b=3, b=3"
}

@test "application replay outlives a closed standard error" {
    acu -o r --metrics $COUNTER --replay-mode application "$JOB" a:2 2>&1 >/dev/null | true
    assert_equal "$(values)" "a=2"
}

@test "application replay keeps a launch that later runs lack" {
    # shellcheck disable=SC2016 # For the inner shell.
    run -0 --separate-stderr acu -o r --metrics $COUNTER --replay-mode application \
        sh -c '[ -e ran ] && exec "$0" a:2 new; touch ran; "$0" a:2 gone' "$JOB"
    assert_equal "$(values)" "a=2, gone=later runs did not make this launch"
    assert_regex "$stderr" "launches of later runs match none of the first run's"
}

@test "a kernel that cannot be replayed finishes in later launches, chosen or not" {
    profile -kpinned -c1 a pinned:7 a pinned:7 a pinned:7 a pinned:7 a pinned:7
    assert_output "10 kernels"
    assert_equal "$(values)" "pinned=7"
    assert_regex "$stderr" "pinned is not replayed, since it uses the host's"
    STANDIN_NO_CHECKPOINT=1 profile a:2 a:2 a:2 a:2 a:2 a:2
    assert_output "6 kernels"
    assert_equal "$(values)" "a=the GPU's memory could not be saved (error 8), a=2"
}

@test "P18: collectives and kernels that do not end are left alone, and timed" {
    profile --metrics=gpu__time_duration.sum --kernel-timeout=0.1 ncclDevKernel_AllReduce a:2 slow beside
    assert_output "4 kernels"
    assert_regex "$stderr" "collectives such as ncclDevKernel_AllReduce .* neither replayed nor counted"
    assert_regex "$stderr" "slow had not ended after 0.1 s.*--kernel-timeout"
    assert_regex "$(values)" "a=2, slow=the kernel did not end by itself, beside=earlier work was"
    assert_regex "$(values gpu__time_duration.sum)" "AllReduce=5000"
}

@test "a kernel that waits only when it is measured ends the run, and the report stays" {
    STATUS=125 profile --kernel-timeout=0.1 a:2 stuck
    assert_regex "$stderr" "did not end when it was measured, so acu ended the program"
    assert_equal "$(values)" "a=2, stuck=the program ended while it was being measured"
}

@test "P19: forbidden counters are explained once, and time, shape and occupancy still come" {
    STANDIN_PROFILER_ERROR=35 profile --set=default a:2 b:3 c:4
    assert_output "3 kernels"
    assert_equal "$(grep -c NVreg_RestrictProfilingToAdminUsers=0 <<<"$stderr")" 1
    assert_regex "$stderr" "Nothing done inside a container helps"
    assert_equal "$(values gpu__time_duration.sum)" "a=5000, b=5000, c=5000"
    assert_equal "$(values launch__grid_size)" "a=2, b=3, c=4"
    assert_equal "$(values sm__maximum_warps_avg_per_active_cycle)" "a=32, b=32, c=32"
    run -0 acu -i r.acurep -k a
    assert_line --partial "Unavailable (this host forbids the GPU's counters): Elapsed Cycles"
}

@test "P20: busy counters name the likely holder" {
    cp "$(command -v sleep)" nv-hostengine
    ./nv-hostengine 20 3>&- &
    STANDIN_PROFILER_ERROR=26 profile --set=default a:2
    kill $!
    assert_regex "$stderr" "likely holder is .*nv-hostengine \(pid $!\).*dcgmi profile --pause"
    assert_equal "$(values gpu__time_duration.sum)" "a=5000"
    assert_equal "$(values)" "a=another program holds the GPU's counters"
}

@test "a crash keeps what was measured" {
    STATUS=134 profile a:2 b:3 abort
    assert_equal "$(values)" "a=2, b=3"
}

@test "filters apply, and one that matches nothing lists the kernels" {
    profile '--kernel-id=1:7:regex:^a:2|4' a:1 b:2 a:3 a:4 a:5
    assert_equal "$(values)" "a=3, a=5"
    profile --kill=yes -c1 a:2 slow slow
    assert_equal "$(values)" "a=2"
    profile -knone a b
    assert_regex "$stderr" "The kernels seen:.  a.  b"
}

@test "another tool's hold on CUPTI fails the run" {
    STATUS=125 STANDIN_OWNER=other profile a
    assert_regex "$stderr" "could not be profiled. CUPTI takes one client, and other has it"
}

use_real_cupti() {
    unset LD_LIBRARY_PATH
    ASIGHT_CUPTI=$(find "$CUDA/" -name 'libcupti.so.1?' | head -1)
    [[ $ASIGHT_CUPTI ]] || skip "the toolkit has no CUPTI"
    export ASIGHT_CUPTI
}

@test "a chip's metrics are listed with no GPU, and every counter that acu names is among them" {
    use_real_cupti
    run -0 query "SELECT count(*) > 3000 FROM page UNION ALL
        SELECT [Metric Name] FROM page WHERE GPU = 'counters' AND [Metric Name] LIKE '%.%' AND
        substr([Metric Name], 1, instr([Metric Name], '.') - 1) NOT IN (SELECT [Metric Name] FROM page)" \
        acu --query-metrics --chips gh100 --csv
    assert_output 1
    run -0 query "SELECT [Metric Name], [Metric Unit] FROM page" acu --query-metrics --chips gh100 \
        --csv --metrics 'regex:^lts__t_requests_op_red.sum$,lts__cycles_elapsed.avg.per_second'
    assert_output $'lts__t_requests_op_red.sum|request\nlts__cycles_elapsed.avg.per_second|hz'
}

@test "a chip's names are checked, with near ones" {
    use_real_cupti
    run -2 acu --query-metrics --chips gh100 --metrics lts__t_request_op_red.sum
    assert_output --partial "Did you mean lts__t_requests_op_red.sum"
    run -2 acu --query-metrics --chips gh100 --metrics lts__t_requests_op_red.pct
    assert_output --partial "cannot have that suffix"
    run -2 acu --query-metrics --chips voodoo
    assert_output --partial "GH100"
}
