#!/usr/bin/env bats
# Recording part of a run: --delay, --duration and capture ranges.

load profiling

# Kernels named before, inside and after a window that the given words open and close.
around() {
    local open close
    read -ra open <<<"$1"
    read -ra close <<<"$2"
    WORDS=(kernel before 1000 launch 2 sync "${open[@]}" kernel inside 1000 launch 3 sync
        "${close[@]}" kernel after 1000 launch 4 sync)
}

# Windows on the range "step" in which 1, 2 and 3 kernels run, with others in between.
STEPS=()
for count in 1 2 3; do
    STEPS+=(kernel between 1000 launch 1 sync push step kernel inside 1000 launch "$count" sync pop)
done

assert_numbered_reports() {
    assert_equal "$(echo r.*)" "$(seq -f 'r.%g.asysrep' -s ' ' "$1")"
    for number in $(seq "$1"); do
        use_report "r.$number.asysrep"
        assert_kernels "inside|$number"
        assert_ranges "step|1"
        assert_count TARGET_INFO_CUDA_DEVICE 1
        assert_whole
    done
}

is_complete() {
    sql_gives "SELECT value FROM asight_meta WHERE name = 'state'" complete
}

@test "--delay leaves out the start" {
    for option in -y --delay; do
        profile -f true $option 1.5 job mark early launch 1 sync sleep 2500 mark late launch 2 sync
        assert_ranges "late|1"
        assert_kernels "saxpy|2"
    done
}

@test "a program that ends within the delay is explained" {
    profile --delay 600 job launch 1 sync
    assert_told delay
}

@test "--duration ends the program with SIGTERM, which is not a failure" {
    profile -d 1 job launch 3 sync await never
    assert_kernels "saxpy|3"
    assert_whole
}

@test "--kill chooses the signal, and a program that survives it keeps its own status" {
    start_profile --duration 1 --kill sigusr1 job catch "$(kill -l USR1)" await go exit 5
    eventually grep -q caught out
    touch go
    finish_profile 5
    assert_output caught
    profile -f true -d 0.2 --kill 9 job await never
}

@test "with --kill none the report is finished while the program runs on" {
    start_profile -d 1 --kill none job launch 3 sync await go launch 4 sync exit 6
    eventually is_complete
    assert_kernels "saxpy|3"
    touch go
    finish_profile 6
    assert_kernels "saxpy|3"
}

@test "the profiler API opens and closes the window" {
    around profiler-start profiler-stop
    for name in hggcProfilerApi cudaProfilerApi; do
        profile -f true -c $name --capture-range-end stop job "${WORDS[@]}" say finished
        assert_output finished
        assert_kernels "inside|3"
        assert_count "$LAUNCHES" 3
        assert_whole
    done
}

@test "without a capture range the profiler API changes nothing" {
    around profiler-start profiler-stop
    profile -c none job "${WORDS[@]}"
    assert_kernels "after|4" "before|2" "inside|3"
}

@test "a plain range_push triggers the capture, and by default its end stops the program" {
    around "push step" pop
    profile -c hgtx -p step job "${WORDS[@]}" await never
    assert_kernels "inside|3"
    assert_ranges "step|1"
    assert_whole
    profile -f true --capture-range=nvtx --nvtx-capture=step job "${WORDS[@]}" await never
    assert_kernels "inside|3"
}

@test "a misspelt trigger lists the names that were seen" {
    profile -c nvtx --hgtx-capture stpe job push step push-in NCCL reduce pop-in NCCL pop
    assert_told stpe
    assert_told step
    assert_told reduce@NCCL
}

@test "a profiler API that is never called is explained" {
    profile -c cudaProfilerApi job launch 1 sync
    assert_told ProfilerStart
}

@test "a trigger names the default domain, one domain or any" {
    local words=(push-in one step kernel in_one 1000 launch 1 sync pop-in one
        push step kernel in_default 1000 launch 1 sync pop
        push-in two step kernel in_two 1000 launch 1 sync pop-in two)
    profile -c nvtx -p step --capture-range-end merge job "${words[@]}"
    assert_kernels "in_default|1"
    profile -f true -c nvtx -p step@two --capture-range-end merge job "${words[@]}"
    assert_kernels "in_two|1"
    profile -f true -c nvtx -p 'step@*' --capture-range-end merge job "${words[@]}"
    assert_kernels "in_default|1" "in_one|1" "in_two|1"
}

@test "a range inside the trigger does not end it" {
    around "push step push step pop push other pop" pop
    profile -c nvtx -p step --capture-range-end stop job "${WORDS[@]}"
    assert_kernels "inside|3"
}

@test "work launched in the window is kept though it runs after the window" {
    profile -c nvtx -p step job push step kernel slow 100000000 launch 3 pop await never
    assert_kernels "slow|3"
    assert_whole
}

@test "--capture-range-end none records to the end" {
    around "push step" pop
    profile -c nvtx -p step --capture-range-end none job "${WORDS[@]}"
    assert_kernels "after|4" "inside|3"
}

@test "repeat writes a report for each window" {
    profile -c nvtx -p step --capture-range-end repeat job "${STEPS[@]}"
    assert_numbered_reports 3
}

@test "repeat:N stops recording after N, and the program runs on" {
    profile -4 -c nvtx -p step --capture-range-end repeat:2 job "${STEPS[@]}" sleep 500 exit 4
    assert_numbered_reports 2
}

@test "repeat-shutdown:N then ends the program" {
    profile -c nvtx -p step --capture-range-end repeat-shutdown:2 job "${STEPS[@]}" await never
    assert_numbered_reports 2
}

@test "repeat never replaces an earlier run's reports unasked" {
    echo precious >r.2.asysrep
    run asys profile -o r -c nvtx -p step --capture-range-end repeat job "${STEPS[@]}"
    assert_output --partial r.2.asysrep
    assert_equal "$(<r.2.asysrep)" precious
}

@test "merge:N puts N windows in one report" {
    profile -c nvtx -p step --capture-range-end merge:2 job "${STEPS[@]}"
    assert_kernels "inside|3"
    assert_sql "SELECT count(*) FROM asight_windows w
        JOIN $KERNELS k ON k.start BETWEEN w.start AND w.end GROUP BY w.id ORDER BY w.id" 1 2
}

@test "a graph captured before the window replays inside it with its capture-time ranges" {
    profile -c cudaProfilerApi --capture-range-end stop job capture push model \
        push attention kernel softmax 1000 launch 2 pop push mlp kernel gemm 1000 launch 1 pop pop \
        instantiate replay 7 sync profiler-start replay 100 sync profiler-stop
    assert_whole
    assert_count "$LAUNCHES" 300
    assert_sql "SELECT value, depth, text, count(*) FROM $KERNELS JOIN StringIds ON id = shortName
        JOIN asight_graph_node_ranges USING (globalPid, graphNodeId) GROUP BY 1, 2, 3" \
        "gemm|0|model|100" "gemm|1|mlp|100" "softmax|0|model|200" "softmax|1|attention|200"
}

@test "twenty windows with idle gaps keep every kernel, and none starts before its launch" {
    profile -c cudaProfilerApi --capture-range-end merge \
        job repeat 20 profiler-start launch 50 sync profiler-stop sleep 120 next
    assert_whole
    assert_count asight_windows 20
    assert_count "$LAUNCHES WHERE k.start > c.start" 1000
}

@test "outside the window, eager and graphed steps cost no callback and no record" {
    local steps=(repeat 500 push step launch 2 replay 1 sync pop next)
    start_profile -c nvtx -p window --capture-range-end stop job capture launch 2 instantiate \
        cost setup "${steps[@]}" cost before push window "${steps[@]}" pop await go \
        sync cost inside "${steps[@]}" cost after
    eventually is_complete
    touch go
    finish_profile
    assert_line "before cost 0"
    assert_line --regexp "^inside cost [1-9]"
    assert_line "after cost 0"
    assert_kernels "saxpy|2000"
}

# after_a_window WORD...: the words run once the report is complete.
after_a_window() {
    start_profile -c cudaProfilerApi --capture-range-end stop \
        job profiler-start launch 2 sync profiler-stop await go "$@"
    eventually is_complete
    touch go
    finish_profile
    assert_kernels "saxpy|2"
}

@test "after the last window, CUPTI is let go of at the next synchronisation" {
    after_a_window launch 1 try-cupti before sync try-cupti after launch 1 sync
    assert_line "before: CUPTI is taken"
    assert_line "after: CUPTI is free"
}

@test "CUPTI stays while a kernel runs, since letting go would wait for it" {
    after_a_window spin forever sync-new-stream try-cupti after
    assert_line "after: CUPTI is taken"
}

@test "CUPTI stays while a graph is captured, and before CUDA 13 once there is one" {
    for pair in 130001:free 26:taken; do
        rm -f go r.asysrep
        STANDIN_CUPTI_VERSION=${pair%:*} after_a_window capture launch 1 sync-new-stream \
            try-cupti during instantiate replay 1 sleep 300 sync try-cupti after
        assert_line "during: CUPTI is taken"
        assert_line "after: CUPTI is ${pair#*:}"
    done
}

# The slow kernel holds the report back, so that the second replay is sure to be untraced.
@test "CUPTI stays until a graph that it traced has been traced once more" {
    start_profile -c cudaProfilerApi --capture-range-end stop job capture launch 2 instantiate \
        kernel slow 1000000000 profiler-start replay 1 launch 1 profiler-stop replay 1 \
        await go sync try-cupti stale replay 1 sync try-cupti mended replay 1 sync
    eventually is_complete
    touch go
    finish_profile
    assert_line "stale: CUPTI is taken"
    assert_line "mended: CUPTI is free"
    assert_kernels "saxpy|2" "slow|1"
}

@test "a graph from before the window can be traced whole" {
    profile --cuda-graph-trace=graph -c cudaProfilerApi job capture launch 2 instantiate replay 1 \
        profiler-start replay 3 sync profiler-stop
    assert_count asight_graphs 3
}

finalized() {
    (($(grep -c finalized err) >= $1))
}

@test "a session takes CUPTI out once its graphs are made and after each recording" {
    STANDIN_TELL_FINALIZE=1 setsid asys launch job push captured capture launch 2 instantiate pop \
        repeat 100000 launch 1 replay 1 sync sleep 5 next >out 2>err 3>&- &
    # shellcheck disable=SC2034 # finish_profile waits for it.
    ASYS_PID=$!
    eventually grep -qs launched err
    eventually finalized 1
    for window in 2 3; do
        attempt asys start -o "r$window"
        sleep 0.3
        attempt asys stop
        eventually finalized $window
        use_report "r$window.asysrep"
        assert_count asight_diagnostics 0
        assert_sql "SELECT count(*) > 15, count(*) + 3 >= (SELECT count(*) FROM $KERNELS), min(k.start > c.start)
            FROM $LAUNCHES" "1|1|1"
        assert_sql "SELECT DISTINCT text FROM $KERNELS
            JOIN asight_graph_node_ranges USING (globalPid, graphNodeId)" captured
    done
    attempt asys shutdown
    finish_profile
}
