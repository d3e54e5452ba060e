#!/usr/bin/env bats
# Calls of cuBLAS and NCCL, on the stand-ins of tests/standin/libraries.

load profiling
load ../fixtures/reports

JOBS=$SCRIPTS/library_jobs.py
NAMED="JOIN StringIds s ON s.id = nameId"

@test "a library is traced however it is reached, and its calls are unchanged" {
    attempt python3 "$JOBS" multiply
    assert_output "1 33 299.5 False"
    profile -t cuda,cublas python3 "$JOBS" multiply
    assert_output "1 33 299.5 False"
    assert_sql "SELECT value, count(*), sum(returnValue) FROM asight_library_calls $NAMED GROUP BY 1" \
        "cublasLongest|1|0" "cublasSetStream_v2|1|1" "cublasSgemm_v2|3|0"
    assert_whole

    asys export -t sqlite --schema nsys -o peer.sqlite r.asysrep
    sqlite3 peer.sqlite "DROP TABLE asight_library_call_events"
    for file in r.asysrep peer.sqlite; do
        run -0 stats_rows library_api_sum "$file"
        assert_line --regexp '^[0-9.]+,[0-9]+,3,.*,15000,3,cuBLAS,cublasSgemm_v2$'
        assert_line --regexp ',0,0,cuBLAS,cublasLongest$'
    done
    run -0 stats_rows library_kern_sum r.asysrep
    assert_output "100.0,15000,3,5000.0,5000.0,5000,5000,0.0,cublasSgemm_v2,gemm"
}

@test "only the libraries that were asked for are traced" {
    profile -t cuda,pccl,acdnn python3 "$JOBS" multiply
    assert_count asight_library_calls 0
    assert_kernels "gemm|3" "other|1"
}

@test "ranks agree on communicators and sequences, and each collective has its kernel" {
    # shellcheck disable=SC2016 # The inner shell expands them.
    profile -t cuda,nccl bash -c 'for rank in 0 1 2 3; do RANK=$rank python3 "$0" ranks & done; wait' "$JOBS"
    assert_whole
    assert_sql "SELECT s.value, sequence, group_concat(rank, ''), rankCount, bytes, peer, n.value
        FROM (SELECT * FROM asight_collective_events ORDER BY rank) c $NAMED
        JOIN $KERNELS k USING (globalPid, correlationId) JOIN StringIds n ON n.id = shortName
        WHERE s.value NOT IN ('Send', 'Recv') GROUP BY communicator, sequence ORDER BY bytes" \
        "AllReduce|0|0123|4|8||ncclDevKernel_4" \
        "AllReduce|0|01|2|20||ncclDevKernel_2" "AllReduce|0|01|2|20||ncclDevKernel_2" \
        "AllGather|1|0123|4|80||ncclDevKernel_4" "Reduce|2|0123|4|240|3|ncclDevKernel_4" \
        "AllReduce|0|0123|4|4000000||ncclDevKernel_4"
    assert_sql "SELECT value, rank, peer, sequence FROM asight_collectives $NAMED
        WHERE bytes = 4 AND rank > 1 ORDER BY rank, start" "Send|2|3|0" "Send|2|3|1" "Recv|3|2|0" "Recv|3|2|1"

    # An all-reduce of 4 MB in 1 ms sends 1.5 times that. A group's kernel is shared by size.
    run -0 stats_rows collective_sum r.asysrep
    assert_line --regexp ',4000000,4,1000000.0,.*,6.000,4000000,float32,4,[0-9a-f]{16},AllReduce$'
    assert_line --regexp ',1000000,4,250000.0,.*,80,bfloat16,4,[0-9a-f]{16},AllGather$'
    run -0 stats_rows collective_trace r.asysrep
    assert_line --regexp '^[0-9]+,[0-9]+,1000000,.*,1,4,2,Reduce,3,240,float32,max,,ncclDevKernel_4$'
}

@test "collectives before the window count in the sequence" {
    RANK=1 profile -t cuda,nccl -c cudaProfilerApi python3 "$JOBS" late_window
    assert_sql "SELECT sequence FROM asight_collectives" 7 8 9
}

@test "each replay of a graph from before the window has its collectives" {
    RANK=1 profile -t cuda,nccl -c cudaProfilerApi python3 "$JOBS" graphed
    asys export -t sqlite r.asysrep
    for file in r.asysrep r.sqlite; do
        run -0 stats_rows collective_sum "$file"
        assert_line --index 0 --regexp '^50.0,5000000,5,.*,40,float32,4,[0-9a-f]+,AllReduce$'
        assert_line --index 1 --regexp '^37.5,3750000,5,.*,12,float32,4,[0-9a-f]+,AllReduce$'
        assert_line --index 2 --regexp '^12.5,1250000,5,.*,4,float32,4,[0-9a-f]+,AllReduce$'
    done
}

@test "a range that NCCL ends with a payload is closed" {
    profile payload_ranges
    assert_sql "SELECT name, end IS NOT NULL FROM $RANGES ORDER BY start" "init|1" "[payload]|1" "[payload]|1"
}

@test "libraries that cannot be seen are reported" {
    profile -t cuda,nccl job kernel ncclDevKernel_AllReduce 1000 launch 2 sync
    assert_diagnosed "NCCL's kernels ran, but its calls could not be seen"
    profile -f true -t cuda,cublas env -u LD_AUDIT python3 "$JOBS" multiply
    assert_diagnosed "started without asys's LD_AUDIT"
}
