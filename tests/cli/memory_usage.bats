#!/usr/bin/env bats
# --hggc-memory-usage: the driver's memory on the built-in device, and tensors on the stand-ins.

load profiling
load ../fixtures/reports

JOBS=$SCRIPTS/library_jobs.py
ALLOCATIONS=$BUILD/gpu/allocations

profile_builtin() {
    LD_LIBRARY_PATH='' profile --backend builtin --hggc-memory-usage true "$@"
}

# Prints each row from its heap on.
holders() {
    stats_rows memory_peak_sum "$@" | cut -d, -f3- | sed -E 's/ \(library_jobs.py:[0-9]+\)//'
}

assert_curve_adds_up() {
    assert_count "(SELECT held - sum(bytes) OVER (PARTITION BY heap ORDER BY start) AS error
        FROM asight_memory_changes) WHERE error" 0
}

@test "every way to allocate is recorded, with its free" {
    profile_builtin "$ALLOCATIONS"
    assert_whole
    assert_sql "SELECT heap, source, max(bytes), count(*) FROM asight_memory_changes
        GROUP BY allocationId" "0|0|1000|2" "0|1|2000|2" "2|0|3000|2" "1|0|4000|2" "1|3|8192|2" \
        "0|0|5120|2" "0|4|6000|2" "0|2|2097152|2" "0|2|2097152|2" "0|0|64|2" "0|0|7000|2" "0|0|9000|1"
    assert_curve_adds_up
    assert_sql "SELECT value FROM CUDA_GPU_MEMORY_USAGE_EVENTS JOIN $CALLS USING (correlationId)
        JOIN StringIds ON id = nameId WHERE bytes = 1000 ORDER BY memoryOperationType" \
        cudaMalloc_v3020 cudaFree_v3020
    run -0 stats_rows memory_usage_sum:rows=1 r.asysrep
    assert_output --regexp '^[0-9]+,0,Device,4194368,[0-9]+,,9000,9,8$'
}

@test "each window has what was allocated before it, and nothing that came and went outside" {
    profile_builtin -c cudaProfilerApi --capture-range-end=repeat "$ALLOCATIONS" windows
    run -0 holders r.1.asysrep
    assert_output $'Device,75.0,3145728,3,1048576,make_weights\nDevice,25.0,1048576,1,1048576,make_scratch'
    run -0 holders r.2.asysrep
    assert_output $'Device,60.0,3145728,3,1048576,make_weights\nDevice,40.0,2097152,1,2097152,make_scratch'
    use_report r.1.asysrep
    assert_count "asight_memory_changes WHERE bytes = 100" 1
}

@test "threads that are given one another's addresses keep their own allocations" {
    profile_builtin "$ALLOCATIONS" threads
    assert_sql "SELECT bytes, count(*) FROM asight_memory_changes GROUP BY 1" \
        -10{4,3,2,1}"|500" 10{1,2,3,4}"|500"
    assert_curve_adds_up
}

@test "the peak of tensors is told by Python line, for the run or for one range" {
    profile --cuda-memory-usage=true --stats=true python3 "$JOBS" tensors
    assert_output --regexp 'Tensors +peak of 9.00 kB \(1.05 MB reserved\): make_weights \(library_jobs.py:[0-9]+\) 56%'
    assert_diagnosed "PyTorch could not allocate 3.0 MiB on device 0"
    asys export -t sqlite r.asysrep
    for file in r.asysrep r.sqlite; do
        run -0 holders "$file"
        assert_output $'PyTorch,55.6,5000,1,5000,make_weights\nPyTorch,44.4,4000,4,1000,make_activations'
    done
    run -0 holders --filter-hgtx step/2 r.asysrep
    assert_line --index 1 "PyTorch,37.5,3000,3,1000,make_activations"
    run -0 stats_rows memory_peak_stack_sum r.asysrep
    assert_line --regexp 'make_activations .* < step .* < tensors .* < <module>'
    run -0 stats_rows memory_usage_trace:rows=2 r.asysrep
    assert_line --index 1 --regexp ',PyTorch,[0-9]+,1000,6000,1048576,Plain,0x10000,make_activations'
}

@test "a flight recorder forgets old allocations only once they are freed" {
    start_profile --cuda-memory-usage=true --keep-last 0.2 python3 "$JOBS" tensors_for_long
    await_file running
    sleep 1.5
    touch stop
    finish_profile
    run -0 holders r.asysrep
    assert_output $'PyTorch,71.4,5000,1,5000,make_weights\nPyTorch,28.6,2000,2,1000,make_activations'
}

@test "memory needs the GPU to be traced" {
    profile -2 -t nvtx --hggc-memory-usage true true
    assert_told "--hggc-memory-usage needs the GPU to be traced"
}
