#!/usr/bin/env bats
# asys import, and the commands that take JSON directly.

load helpers

setup() {
    enter_test_folder
    cp "$ROOT/tests/fixtures/torch_trace.json" trace.json
}

# Imports a file and runs SQL on its report.
imported() {
    asys import -q -f true -o imported "$1" 2>import.log && sqlite3 imported.asysrep "$2"
}

# Everything in a file's report that does not depend on the order of its events.
contents() {
    imported "$1" "
        SELECT start, end, deviceId, streamId, correlationId, globalPid, gridY, value
        FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName ORDER BY 1;
        SELECT * FROM CUPTI_ACTIVITY_KIND_MEMCPY; SELECT * FROM CUPTI_ACTIVITY_KIND_MEMSET;
        SELECT start, end, globalTid, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME;
        SELECT start, duration, depth, payload, value
        FROM asight_ranges r JOIN StringIds s ON s.id = textId ORDER BY 1, 2;
        SELECT json FROM asight_argument_sets ORDER BY 1; SELECT * FROM asight_diagnostics"
}

refused() {
    run -1 timeout 20 asys import -o refused "$1"
    assert_output --partial "$2"
    assert_equal "$(find . -name '*refused*' -o -name '.asys*')" ""
}

@test "every recorded trace has the kernels that its index lists" {
    require_test_data
    local count=0 file kernels ns
    while read -r file kernels ns _; do
        assert_equal "$file $(imported "$ASIGHT_TEST_DATA/traces/$file" \
            "SELECT count(*), coalesce(sum(end - start), 0) FROM CUPTI_ACTIVITY_KIND_KERNEL")" "$file $kernels|$ns"
        count=$((count + 1))
    done < <(tail -n +2 "$ASIGHT_TEST_DATA/traces/index.tsv")
    ((count > 0))
    run -0 asys import -o two "$ASIGHT_TEST_DATA/traces/two_gpus.sqlite"
    assert_output --partial "1810 of 3442 kernels have no launch"
}

@test "an imported nsys export gives nsys's own summaries, and keeps its stacks" {
    require_test_data
    local trace=$ASIGHT_TEST_DATA/traces/power_iteration.sqlite expected name
    asys import -q -o power "$trace"
    for expected in "$ASIGHT_TEST_DATA"/expected/power_iteration.*_sum.csv; do
        name=$(basename "$expected" .csv)
        asys stats -r "${name#*.}" -f csv power.asysrep | cmp - "$expected"
    done
    asys stats -q -r osrt_sum -f csv power.asysrep | cmp - <(asys stats -q -r osrt_sum -f csv "$trace")
    assert_equal "$(asys export -t folded -o - power.asysrep | awk '{ sum += $NF } END { print sum }')" \
        "$(asys export -t folded -o - "$trace" | awk '{ sum += $NF } END { print sum }')"
}

@test "GPU work keeps exact nanoseconds, and belongs to the process that launched it" {
    run -0 asys import trace.json
    assert_line --partial "1 of 2 kernels have no launch"
    assert_line "asys: wrote trace.asysrep, with 13 events"
    run -0 sqlite3 trace.asysrep "
        SELECT k.start, k.end, value, gridZ, registersPerThread, deviceId, pid, rank, name
        FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds ON id = shortName
        JOIN asight_processes USING (globalPid) ORDER BY 1;
        SELECT bytes, copyKind, srcKind, dstKind FROM asight_copies; SELECT syncType FROM asight_syncs;
        SELECT name, smCount FROM asight_devices JOIN asight_gpus ON id = gpuId;
        SELECT value FROM asight_meta WHERE name IN ('host', 'start_utc_ns', 'world_size') ORDER BY name"
    assert_output "130123|140130|gemm|4|32|1|40|5|python
600000|800000|ncclDevKernel_AllReduce|0|0|1|40|5|python
4096|1|0|2
3
Second GPU|132
node3
1712195495000000000
8"
}

@test "steps, operators, Python spans, autograd's links and arguments are kept" {
    run -0 asys stats -q -r nvtx_kern_sum,nvtx_sum,pytorch_autograd_sum -f csv trace.json
    assert_line --regexp '^PyTorch:aten::mm,.*gemm'
    assert_line --regexp '^:ProfilerStep#1,.*gemm'
    assert_line --regexp ',PyTorch:enumerate\(DataLoader\)'
    assert_line --regexp ',Python Hgtx:train.py\(7\): step'
    assert_line --regexp 'MmBackward0.*aten::mm|aten::mm.*MmBackward0'
    run -0 imported trace.json "
        SELECT json FROM asight_kernels k JOIN asight_arguments ON eventId = k.id
        JOIN asight_argument_sets s ON s.id = setId;
        SELECT depth, json FROM asight_ranges r JOIN asight_arguments ON eventId = r.id
        JOIN asight_argument_sets s ON s.id = setId"
    assert_output '{"Collective name":"allreduce","Process Group Ranks":"[0, \"1\"]"}
1|{"Input Dims":[[2,3],[]]}'
}

@test "NCCL kernels become collectives, with what any version of PyTorch said of them" {
    python3 - >nccl.json <<'EOF'
import json
def launch(at, kernel, ranges=(), **said):
    for depth, (name, arguments) in enumerate(ranges):
        yield dict(ph="X", cat="cpu_op", name=name, pid=9, tid=9, ts=at + depth, dur=9 - 2 * depth, args=arguments)
    if at < 400:
        yield dict(ph="X", cat="cuda_runtime", name="cuLaunchKernelEx", pid=9, tid=9, ts=at + 3, dur=1, args=dict(correlation=at))
    yield dict(ph="X", cat="kernel", name=kernel, pid=0, tid=20, ts=at + 20, dur=5, args=dict(correlation=at, **said))
group = {"Process Group Name": "3", "Process Group Ranks": "[2, 6]", "Group size": 2, "dtype": "BFloat16",
         "In msg nelems": 10, "Out msg nelems": 20}
print(json.dumps({"distributedInfo": {"rank": 6}, "traceEvents": [
    *launch(0, "ncclDevKernel_Generic(x)", **group, **{"Collective name": "_allgather_base", "Seq": 41}),
    *launch(100, "ncclKernel_SendRecv_RING(x)", [("record_param_comms", {**group, "Collective name": "all_to_allv"})]),
    *launch(200, "ncclKernel_AllReduce_RING(x)", [("nccl:all_reduce", {"Input Dims": [[3, 5]], "Input type": ["float"]})]),
    *launch(300, "gemm"),
    *launch(400, "ncclDevKernel_ReduceScatter_Sum(x)")]}))
EOF
    run -0 imported nccl.json "
        SELECT start, correlationId, n.value, communicator = first_value(communicator) OVER (), rank, rankCount,
            sequence, bytes, t.value
        FROM asight_collectives JOIN StringIds n ON n.id = nameId LEFT JOIN StringIds t ON t.id = dataTypeId"
    assert_output "0|0|AllGather|1|1|2|41|40|bfloat16
100000|100|AlltoAll|1|1|2||40|bfloat16
200000|200|AllReduce|||||60|float32
417000|400|ReduceScatter||||||"
}

@test "memory events and counters fill their tables, from Chrome's JSON and nsys's export" {
    cat >series.json <<'EOF'
[{"ph": "i", "name": "[memory]", "pid": 1, "tid": 2, "ts": 3, "args": {"Device Type": 1, "Device Id": 0, "Addr": 64, "Bytes": -8}},
 {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": 1, "args": {"Device Type": 1, "Device Id": 0, "Addr": 64, "Bytes": 8}},
 {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": 5, "args": {"Device Type": 1, "Device Id": 1, "Addr": 64, "Bytes": 2,
  "Total Allocated": 70, "Total Reserved": 90}},
 {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": 9, "args": {"Device Type": 0, "Device Id": -1, "Bytes": 4}},
 {"ph": "C", "name": "queue", "pid": 1, "ts": 4, "args": {"in": "7", "out": 0.5}},
 {"ph": "C", "name": "queue", "pid": 1, "ts": 2, "args": {"in": 3}}]
EOF
    local memory="SELECT start, heap, deviceId, allocationId, bytes, held, reserved FROM asight_memory_changes ORDER BY 1;"
    local metrics="SELECT name, device, unit, start, duration, value FROM asight_metrics JOIN asight_metric_samples ON metricId = id ORDER BY 1, 4;"
    run -0 imported series.json "$memory $metrics SELECT count(*) FROM asight_ranges"
    assert_output "0|3|0|1|8|8|
2000|3|0|1|-8|0|
4000|3|1|2|2|70|90
queue in|1||1000|2000|3.0
queue in|1||3000|5000|7.0
queue out|1||3000|5000|0.5
1"
    sqlite3 series.sqlite "CREATE TABLE StringIds (id, value);
        CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, deviceId, address, bytes, memKind, memoryOperationType);
        INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (9, 1 << 24, 1, 64, 8, 2, 1), (5, 1 << 24, 1, 64, 8, 2, 0);
        CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName);
        INSERT INTO TARGET_INFO_GPU_METRICS VALUES (257, 3, 'SMs Active [Throughput %]');
        CREATE TABLE GPU_METRICS (timestamp, typeId, metricId, value);
        INSERT INTO GPU_METRICS VALUES (2, 257, 3, 40), (6, 257, 3, 90)"
    run -0 imported series.sqlite "$memory $metrics"
    assert_output "5|0|1|1|8|8|
9|0|1|1|-8|0|
SMs Active [Throughput %]|device-1|%|2|4|40.0
SMs Active [Throughput %]|device-1|%|6|3|90.0"
}

@test "a PyTorch without Kineto gives operators too" {
    echo '[{"name": "aten::mm", "ph": "X", "ts": 4, "dur": 2, "tid": 1, "pid": "CPU functions", "args": {}}]' >legacy.json
    run -0 asys stats -q -r nvtx_sum -f csv legacy.json
    assert_line --regexp '^100.0,2000,.*,PyTorch:aten::mm$'
}

@test "stats and export take JSON, and leave no temporary file" {
    mkdir tmp
    gzip trace.json
    TMPDIR=$PWD/tmp run -0 asys stats trace.json.gz
    assert_output --partial "2 kernels"
    TMPDIR=$PWD/tmp run -0 asys export --schema nsys trace.json.gz
    assert_equal "$(sqlite3 trace.sqlite "SELECT sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL")" 210007
    assert_equal "$(ls -A tmp)" ""
    assert_equal "$(contents trace.sqlite | head -5)" "$(contents trace.json.gz | head -5)"
}

@test "a file saved in another way, or in another order, gives the same report" {
    { printf '\xef\xbb\xbf' && cat trace.json; } >marked.json
    sed 's/$/\r/' trace.json >crlf.json
    gzip -c trace.json >zipped.json
    { head -c 1 trace.json | gzip && { printf '%2000000s' '' && tail -c +2 trace.json; } | gzip; } >members.json
    sed '1,5d; s/^"traceEvents": //; $s/}//' trace.json >bare.json
    sed -E 's/"(ts|dur|pid|tid|correlation|device|stream|bytes|Sequence number)": ([0-9.]+)/"\1": "\2"/g' \
        trace.json >strings.json
    sed 's/"cpu_op"\|"user_annotation"/"Operator"/; s/"kernel"/"Kernel"/; s/"cuda_runtime"/"Runtime"/
         s/"gpu_memcpy"/"Memcpy"/; s/"gpu_memset"/"Memset"/; s/"ac2g"/"async"/
         s/"tid": 7,/"tid": "stream 7",/; s/"dur": 900/"dur": 9.0e2/' trace.json >old.json
    { head -6 trace.json && sed -n '7,21p' trace.json | tac && tail -2 trace.json; } >reversed.json
    local clean file
    clean=$(contents trace.json)
    [[ $clean == *gemm* ]]
    for file in marked crlf zipped members bare strings old reversed; do
        assert_equal "$file $(contents $file.json)" "$file $clean"
    done
    assert_equal "$(contents <(cat trace.json))" "$clean"
}

@test "a cut-off file gives every whole event and a warning" {
    { head -15 trace.json && sed -n 16p trace.json | head -c -4; } >cut.json
    gzip -c cut.json | head -c -8 >cut.json.gz
    for file in cut.json cut.json.gz; do
        assert_equal "$(imported $file "SELECT count(*) FROM asight_kernels; SELECT count(*) FROM asight_ranges")" $'1\n6'
        grep -q "is cut off" import.log
    done
    run -0 asys stats -r cuda_gpu_kern_sum cut.json
    assert_output --partial "is cut off"
}

@test "many shuffled events are stored in order, with every name" {
    python3 - >many.json <<'EOF'
import json, random
events = [{"ph": "X", "name": f"r{i}", "pid": 1, "tid": i % 3, "ts": i, "dur": 1} for i in range(110000)]
random.Random(1).shuffle(events)
print(json.dumps(events))
EOF
    run -0 imported many.json "
        SELECT count(*), count(text) > 0, sum(coalesce(text, value) = 'r' || (start / 1000))
        FROM asight_ranges LEFT JOIN StringIds s ON s.id = textId;
        SELECT sum(id <> place) FROM (SELECT id, row_number() OVER (ORDER BY track, start) AS place FROM asight_ranges);
        SELECT sum(count) FROM asight_zoom WHERE shift = 24"
    assert_output $'110000|1|110000\n0\n110000'
}

@test "zero and reversed times are counted, and do not move the axis" {
    sed '7i {"ph": "X", "cat": "kernel", "name": "zero", "ts": 0, "dur": 0},\
{"ph": "X", "cat": "kernel", "name": "no start", "ts": 0, "dur": 12195495000200},\
{"ph": "X", "cat": "kernel", "name": "reversed", "ts": 12195495000200, "dur": -5},\
{"ph": "X", "cat": "kernel", "name": "absurd", "ts": 1e300, "dur": 1},' trace.json >bad.json
    run -0 imported bad.json "SELECT count(*), min(start) FROM asight_kernels;
                              SELECT value FROM asight_meta WHERE name = 'duration_ns'"
    assert_output $'2|130123\n900001'
    grep -q "lost 4: .*impossible times" import.log

    sed 's/"ts": 12195/"ts": 1712195/; 7i {"ph": "X", "cat": "kernel", "name": "stray", "ts": 5, "dur": 1},' trace.json >utc.json
    assert_equal "$(imported utc.json "SELECT count(*), min(start) FROM asight_kernels")" "2|130123"
    grep -q "lost 1: .*impossible times" import.log
}

@test "names keep quotes, newlines, markup, invalid bytes and their length" {
    printf '[{"ph":"X","cat":"kernel","ts":1,"dur":1,"name":"a\\"\\\\\\n<b>\xff%s"}]' \
        "$(head -c 65536 /dev/zero | tr '\0' x)" >odd.json
    run -0 imported odd.json "SELECT hex(substr(CAST(value AS BLOB), 1, 8)), length(CAST(value AS BLOB))
                              FROM asight_kernel_shapes JOIN StringIds s ON s.id = demangledName"
    assert_output "61225C0A3C623EFF|65544"
    assert_equal "$(asys stats -q -r cuda_gpu_kern_sum -f json odd.json | jq '.[0].Name | length > 65536')" true
}

@test "other tools' phases are paired, and what has no place is counted" {
    cat >other.json <<'EOF'
[{"ph": "E", "pid": "app", "tid": 140000000000001, "ts": 9},
 {"ph": "B", "name": "outer", "pid": "app", "tid": 140000000000001, "ts": 0},
 {"ph": "B", "name": "inner", "pid": "app", "tid": 140000000000001, "ts": 2},
 {"ph": "E", "pid": "app", "tid": 140000000000001, "ts": 3},
 {"ph": "b", "name": "request", "cat": "net", "id": "0x1", "pid": "app", "tid": 1, "ts": 4},
 {"ph": "e", "cat": "net", "id": "0x1", "pid": "app", "tid": 2, "ts": 8},
 {"ph": "i", "name": "tick", "pid": "app", "tid": 1, "ts": 5},
 {"ph": "B", "name": "open", "pid": "app", "tid": 1, "ts": 6},
 {"ph": "E", "pid": "app", "tid": 2, "ts": 7}, {"ph": "C", "name": "load", "ts": 1}, {}]
EOF
    run -0 imported other.json "
        SELECT value, start, duration, eventType, depth FROM asight_ranges JOIN StringIds s ON s.id = textId ORDER BY 2;
        SELECT kind, count FROM asight_diagnostics; SELECT name FROM asight_processes"
    assert_output "outer|0|9000|59|0
inner|2000|1000|59|1
request|4000|4000|60|
tick|5000||34|
open|6000||59|0
not_imported|1
unpaired|1
app"
}

@test "streams stay apart by device, and go to the processes that launched their work" {
    local device events=()
    for device in 0 1 2; do
        events+=("{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"k\", \"pid\": $device, \"tid\": 0, \"ts\": 5, \"dur\": 1,
                   \"args\": {\"correlation\": 1}}"
            "{\"ph\": \"X\", \"cat\": \"cuda_runtime\", \"name\": \"hipLaunchKernel\", \"pid\": $((50 + device / 2)),
              \"ts\": 1, \"dur\": 1, \"args\": {\"correlation\": 1}}")
    done
    (IFS=, && echo "[${events[*]}]") >amd.json
    run -0 imported amd.json "SELECT deviceId, pid FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN PROCESSES USING (globalPid) ORDER BY 1"
    assert_output $'0|50\n1|50\n2|51'
}

@test "only the allow-list of an environment is imported" {
    run -0 imported trace.json "SELECT * FROM asight_environment"
    assert_output $'NCCL_DEBUG|INFO\nOMP_NUM_THREADS|4'
    run -1 grep -c hunter2 imported.asysrep

    asys export -q --schema nsys trace.json
    sqlite3 trace.sqlite "
        DROP TABLE asight_processes; DROP TABLE asight_environment;
        INSERT INTO StringIds VALUES (900, 'HF_TOKEN=hunter2');
        CREATE TABLE MPI_P2P_EVENTS AS SELECT 1;
        CREATE TABLE META_DATA_CAPTURE (name, value);
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ARGUMENT_0', '--api-key=hunter2'),
            ('PROCESS_0:COMMAND', 'train'), ('PROCESS_0:ENVIRONMENT_VARIABLE', 'RANK=\"3\"'),
            ('PROCESS_0:ENVIRONMENT_VARIABLE', 'HF_TOKEN=\"hunter2\"')"
    run -0 imported trace.sqlite "SELECT * FROM asight_environment; SELECT rank FROM asight_processes;
                                  SELECT value FROM asight_meta WHERE name = 'command'"
    assert_output $'RANK|3\n3\ntrain --api-key=REDACTED'
    run -1 grep -c hunter2 imported.asysrep
    grep -q "lost 1: Rows of MPI_P2P_EVENTS" import.log
}

@test "what is past a limit, or no trace, is refused with the cause and leaves nothing" {
    refused <(yes '[' | tr -d '\n') "nested over 64 deep"
    refused <(printf '[{"name": "' && yes | tr -d '\n') "a string of over 4 MiB"
    refused <(printf '[{"args": {"a": [' && yes '1,') "arguments of over 4 MiB"
    refused <(echo '[' && seq -f '{"ph": "M", "name": "thread_name", "tid": %.0f},' 200000) "over 100000 processes, threads"
    refused <(echo '{"a": 1}') "no traceEvents list"
    refused <(sed '9s/"ph"/ph/' trace.json) "not valid JSON near byte"
    { gzip -c trace.json | head -c -8 && printf 12345678; } >damaged.gz
    refused damaged.gz "gzip data is damaged"
    refused missing.json "No such file"
    sqlite3 endless.sqlite "CREATE TABLE StringIds (id, value); CREATE VIEW NVTX_EVENTS AS
        WITH RECURSIVE r (start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM r) SELECT * FROM r"
    refused endless.sqlite "NVTX_EVENTS is not a plain table"
}

@test "an output is replaced only when asked, and only by a whole report" {
    echo precious >trace.asysrep
    run -1 asys import trace.json
    assert_output --partial "exists"
    echo '[nonsense' >broken.json
    run -1 asys import -f true -o trace broken.json
    (ulimit -f 64 && ! asys import -f true trace.json)
    assert_equal "$(cat trace.asysrep)" precious
    run -1 asys import -f true broken.json trace.json
    assert_output --partial "wrote trace.asysrep"
    run -1 asys import -f true trace.asysrep
    assert_output --partial "already a report"
    run -2 asys import -o one trace.json broken.json
}
