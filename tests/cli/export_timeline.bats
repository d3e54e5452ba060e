#!/usr/bin/env bats
# asys export -t perfetto and -t chrome. package.bats reads the first with Perfetto's definitions.

load helpers
load ../fixtures/reports

setup() {
    enter_test_folder
    make_report run.asysrep training twin graph every_table
}

# What must come back from an export, in terms that do not depend on ids.
contents() {
    asys stats -q -f csv -r cuda_gpu_kern_gb_sum,cuda_gpu_mem_size_sum,nvtx_sum,osrt_sum "$1" && sqlite3 "$1" "
        SELECT k.start, k.end, uuid, p.rank, staticSharedMemory, dynamicSharedMemory, graphNodeId, c.start
        FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN asight_processes p USING (globalPid)
        JOIN asight_devices USING (globalPid, deviceId) JOIN asight_gpus g ON g.id = gpuId
        LEFT JOIN CUPTI_ACTIVITY_KIND_RUNTIME c ON c.correlationId = k.correlationId AND globalTid >> 24 = globalPid >> 24
        ORDER BY 1, 2;
        SELECT start, duration, correlationId, communicator, rank, rankCount, sequence, bytes, value
        FROM asight_collectives JOIN StringIds s ON s.id = dataTypeId;
        SELECT start, heap, bytes, held, reserved FROM asight_memory_changes;
        SELECT host, scope, device, name, unit, start, value FROM asight_metrics JOIN asight_metric_samples ON id = metricId;
        SELECT start, duration, graphId FROM asight_graphs; SELECT start, duration, syncType FROM asight_syncs;
        SELECT start, duration, cpu, endState FROM asight_cpu_slices; SELECT start, library FROM asight_library_calls;
        SELECT start, eventType, payload FROM asight_ranges WHERE start >= 160e6 ORDER BY 1, 2;
        SELECT name, value FROM asight_meta WHERE name IN ('host', 'start_utc_ns', 'backend')"
}

@test "each format comes back into Asight with the same events" {
    local options expected
    expected=$(contents run.asysrep)
    [[ $expected == *"161000001|163000004|aaaa|3|100|2000||160110000"* ]]
    for options in "-t perfetto -o out" "-t perfetto -o out.gz" "-t chrome -o out" "--schema nsys -o out"; do
        # shellcheck disable=SC2086
        asys export -q -f true $options run.asysrep
        asys import -q -f true -o back "${options##* }" 2>/dev/null
        assert_equal "$options $(contents back.asysrep)" "$options $expected"
    done
    # The last keeps samples and captured collectives too.
    assert_equal "$(sqlite3 back.asysrep "SELECT bytes FROM asight_graph_collectives")" 64
    assert_equal "$(asys export -t folded --stacks python -o - back.asysrep)" \
        "$(asys export -t folded --stacks python -o - run.asysrep)"
}

@test "recorded traces come back with the same summaries" {
    require_test_data
    local file type reports=cuda_gpu_kern_gb_sum,cuda_gpu_mem_time_sum,nvtx_kern_sum,pytorch_autograd_sum
    for file in ranks_0.json.gz vllm_graph_amd.json.gz power_iteration.sqlite; do
        asys import -q -f true -o first "$ASIGHT_TEST_DATA/traces/$file"
        for type in perfetto chrome; do
            asys export -q -f true -t $type -o out first.asysrep
            asys stats -q -f csv -r $reports out | cmp - <(asys stats -q -f csv -r $reports first.asysrep)
        done
    done
}

@test "Chrome JSON links each launch to its work, and has stacks, captures and counters" {
    run -0 asys export -t chrome run.asysrep
    assert_output "asys: wrote run.json"
    # shellcheck disable=SC2016
    run -0 jq -c '.stackFrames as $frames | .traceEvents |
        ([.[] | select(.ph == "s").id] | [length, (unique | length)]),
        ([.[] | select(.ph == "f").id] - [.[] | select(.ph == "s").id] | length),
        (.[] | select(.cat == "cuda_driver") | [.name, .args.stack]),
        [.[].args["captured in"] // empty],
        (.[].args | select(.Seq) | [.["Collective name"], .Seq, .["message bytes"]]),
        [.[] | select(.ph == "P") | $frames[.sf | tostring].name],
        [.[] | select(.ph == "C") | [.name, .args[]]][:2],
        [.[] | select(.name == "process_name").args.name]' run.json
    # Two processes share a pid and their correlation ids. Three pieces of work have no launch.
    assert_output '[19,19]
3
["cudaLaunchKernel","wait (app)\nmain (app)"]
["model > attention"]
["AllReduce",17,4096]
["train","wait","main"]
[["Tensors, device 0",512],["Reserved by PyTorch, device 0",2048]]
["python","rank 3: python","GPU 0 of rank 3: python","GPU 1 of python","Metrics"]'
}

@test "odd names, open ranges, losses and early events survive both formats" {
    make_report odd.asysrep training killed odd_names
    sqlite3 odd.asysrep "INSERT INTO asight_kernels VALUES (3, -5, 999, 1, 1, 1, 1, NULL)"
    asys export -q -t chrome odd.asysrep
    python3 -c 'import json; json.load(open("odd.json", encoding="utf-8"))'
    asys export -q -t perfetto odd.asysrep
    asys stats -q -f csv -r cuda_gpu_kern_sum odd.pftrace | cmp - <(asys stats -q -f csv -r cuda_gpu_kern_sum odd.asysrep)
    for file in odd.json odd.pftrace; do
        run -0 asys import -f true -o back $file
        assert_line "asys: lost 12: the spool was full"
        run -0 sqlite3 back.asysrep "SELECT start FROM asight_ranges WHERE duration IS NULL AND eventType = 59"
        assert_output $'140000005\n143000005'
    done
}

@test "--by-rank writes each rank's own file, and says what it leaves out" {
    run -0 asys export -t chrome --by-rank -o job.json.gz run.asysrep
    assert_output $'asys: left out: processes that have no rank (1)\nasys: wrote job.rank3.json.gz'
    run -0 jq -c '[.distributedInfo.rank, [.deviceProperties[].uuid], ([.traceEvents[] | select(.cat == "kernel")] | length)]' \
        <(zcat job.rank3.json.gz)
    assert_output '[3,["aaaa"],14]'
    make_report plain.asysrep training
    run -1 asys export -t chrome --by-rank plain.asysrep
    assert_output --partial "has a rank"
    run -2 asys export --by-rank run.asysrep
}

@test "a timeline replaces a file only when asked and whole, and never its own input" {
    echo mine >run.pftrace
    run -1 asys export -t perfetto run.asysrep
    run -1 bash -c "ulimit -f 1; asys export -t perfetto -f true run.asysrep"
    assert_output "asys: cannot write run.pftrace: File too large"
    assert_equal "$(cat run.pftrace; ls -A)" $'mine\nrun.asysrep\nrun.pftrace'
    asys export -t chrome -o - run.asysrep >trace.json
    run -1 asys export -t chrome -f true trace.json
    assert_output --partial "is the report itself"
    run -1 bash -c "asys export -t chrome -o - run.asysrep >/dev/full"
    assert_output --partial "No space left"
}

@test "a cut-off Perfetto trace gives its whole packets, and a damaged one is refused" {
    asys export -q -t perfetto run.asysrep
    head -c -3 run.pftrace >cut.pftrace
    run -0 asys stats -r cuda_gpu_kern_sum cut.pftrace
    assert_output --partial "is cut off"
    assert_output --partial "ncclDevKernel_AllReduce"
    { cat run.pftrace && printf 'junk'; } >damaged.pftrace
    run -1 asys import damaged.pftrace
    assert_output --partial "not a valid Perfetto trace at byte $(stat -c %s run.pftrace)"
    { cat run.pftrace && printf '\n\xff\xff\xff\x7f'; } >large.pftrace
    run -1 asys import large.pftrace
    assert_output --partial "a packet of over 16 MiB"
}

@test "Perfetto's trace processor loads everything, with no errors" {
    command -v trace_processor_shell >/dev/null || skip "trace_processor_shell is not on PATH"
    asys export -q -t perfetto run.asysrep
    cat >query.sql <<'EOF'
SELECT (SELECT count(*) FROM stats WHERE value > 0 AND severity IN ('error', 'data_loss')) AS errors,
    (SELECT count(*) FROM slice) AS slices, (SELECT sum(dur) FROM slice WHERE category = 'kernel') AS ns,
    (SELECT count(*) FROM flow) AS flows, (SELECT count(callsite_id) FROM perf_sample) AS samples,
    (SELECT count(*) FROM counter WHERE value > 0) AS counts, (SELECT count(name) FROM process) AS processes;
EOF
    run -0 --separate-stderr trace_processor_shell -q query.sql run.pftrace
    assert_line "0,70,$(sqlite3 run.asysrep 'SELECT sum(duration) FROM asight_kernels'),20,3,5,2"
}

@test "Holistic Trace Analysis finds the ranks and their times" {
    [[ ${ASIGHT_TEST_HTA_PYTHON-} ]] || skip "ASIGHT_TEST_HTA_PYTHON is not set"
    python3 "$ROOT/bench/ranks.py" job --ranks 2 --straggler 1
    asys merge -q job/*
    mkdir ranks
    asys export -q -t chrome --by-rank -o ranks/job.json merged.asysrep
    run -0 --separate-stderr "$ASIGHT_TEST_HTA_PYTHON" -c '
from hta.trace_analysis import TraceAnalysis
times = TraceAnalysis(trace_dir="ranks").get_temporal_breakdown(visualize=False).sort_values("rank")
print(*times["rank"], *(times["compute_time(us)"] / 9000).round(), *(times["non_compute_time(us)"] / 9000).round())'
    # It leaves out the last of ten steps. In each, rank 0 waits 3 ms for rank 1.
    assert_line "0 1 12.0 12.0 6.0 3.0"
}
