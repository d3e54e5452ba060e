#!/usr/bin/env bats
# What `asys profile` records, and the options that choose it.

load profiling

EVERYTHING=(push step upload 4096 launch 3 fill 512 download 64 query sync pop)

assert_everything() {
    assert_whole
    assert_sql "SELECT DISTINCT d.value, s.value, m.value, gridX, gridY, blockX, registersPerThread,
            staticSharedMemory, dynamicSharedMemory, end - start, deviceId, contextId, streamId
        FROM $KERNELS, StringIds d, StringIds s, StringIds m
        WHERE d.id = demangledName AND s.id = shortName AND m.id = mangledName" \
        "saxpy(int, float, float*, float*)|saxpy|_Z5saxpyifPfS_|4|2|128|32|1024|256|2000|0|1|7"
    assert_count "$LAUNCHES WHERE k.start > c.start" 3
    assert_sql "SELECT bytes, copyKind, srcKind, dstKind, copyCount
        FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY start" "4096|1|1|2|1" "64|2|2|1|1"
    assert_sql "SELECT bytes, value, memKind FROM CUPTI_ACTIVITY_KIND_MEMSET" "512|42|2"
    assert_sql "SELECT syncType, deviceId FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION" "4|0"
    assert_sql "SELECT value, globalTid & 0xFFFFFF = (globalTid >> 24) & 0xFFFFFF
        FROM PROFILER_OVERHEAD JOIN StringIds ON id = nameId" "Lazy function loading|1"
    assert_sql "SELECT name, smCount, computeMajor, totalMemory, busLocation FROM TARGET_INFO_GPU" \
        "Stand-in GPU|132|9|85899345920|0000:10:00.0"
    assert_ranges "step|1"
}

@test "kernels, copies, memsets, waits, overhead, the GPU and ranges all reach the report" {
    profile job "${EVERYTHING[@]}"
    assert_everything
    assert_calls "cudaDeviceSynchronize_v3020|1" "cudaLaunchKernel_v7000|3" \
        "cudaMemcpyAsync_v3020|2" "cudaMemsetAsync_v3020|1"
    assert_told r.asysrep
    assert_no_session_left
}

@test "the record layouts of CUDA 12.0, 12.4, 12.8 and 13.0 give the same report" {
    for version in 18 22 26 130000; do
        STANDIN_CUPTI_VERSION=$version profile -f true job "${EVERYTHING[@]}"
        assert_everything
    done
}

@test "an unknown CUPTI is refused by version, and ranges are still recorded" {
    for version in 17 140000; do
        STANDIN_CUPTI_VERSION=$version profile -f true job "${EVERYTHING[@]}"
        assert_diagnosed "version $version"
        assert_kernels
        assert_ranges "step|1"
    done
}

@test "a CUDA 12 driver gets a CUDA 12 CUPTI" {
    mkdir older
    cp "$STANDIN/libcuda.so.1" older
    cp "$STANDIN/libcupti.so.13" older/libcupti.so.12
    echo "not a library" >older/libcupti.so.13
    LD_LIBRARY_PATH=$PWD/older STANDIN_DRIVER_VERSION=12040 STANDIN_CUPTI_VERSION=22 \
        profile job launch 2 sync
    assert_kernels "saxpy|2"
}

@test "ASIGHT_CUPTI names the CUPTI to load, unless the program has its own" {
    mkdir driver
    cp "$STANDIN/libcuda.so.1" driver
    cp "$STANDIN/libcupti.so.13" chosen.so
    LD_LIBRARY_PATH=$PWD/driver ASIGHT_CUPTI=$PWD/chosen.so profile job launch 2 sync
    assert_kernels "saxpy|2"

    ASIGHT_CUPTI=$PWD/absent.so profile -f true job launch 2 sync
    assert_diagnosed "ASIGHT_CUPTI.*absent.so"
    assert_kernels

    ASIGHT_CUPTI=$PWD/absent.so profile -f true rival late
    assert_kernels "contested|30"
}

@test "driver calls appear unless a runtime call made them" {
    profile job launch 2 driver-launch 3 sync
    assert_calls "cuLaunchKernel|3" "cudaDeviceSynchronize_v3020|1" "cudaLaunchKernel_v7000|2"
    assert_sql "SELECT eventClass, count(*) FROM $LAUNCHES GROUP BY 1" "0|2" "1|3"
}

@test "a failed call keeps its result, for the program and in the report" {
    profile job bad-launch
    assert_output "result 400"
    assert_sql "SELECT returnValue FROM $CALLS" 400
}

@test "streams are told apart" {
    profile job launch 1 stream launch 2 sync
    assert_sql "SELECT streamId, flag, count(*) FROM $KERNELS
        JOIN TARGET_INFO_CUDA_STREAM USING (streamId) GROUP BY 1" "7|3|1" "8|1|2"
}

@test "--trace chooses sources, under either vendor's names" {
    for name in hggc cuda; do
        profile -f true -t $name job push step launch 1 sync pop
        assert_kernels "saxpy|1"
        assert_ranges
    done
    for name in hgtx nvtx; do
        profile -f true --trace=$name job push step launch 1 sync pop cost total
        assert_output "total cost 0"
        assert_kernels
        assert_ranges "step|1"
    done
    profile -f true --trace cuda,hgtx job push step launch 1 sync pop
    assert_kernels "saxpy|1"
    assert_ranges "step|1"
}

# Gives the counts of kernels, copies, launch calls, copy calls and device queries.
assert_trace_set() {
    profile -f true --hggc-trace-set "$1" job "${EVERYTHING[@]}"
    local counted="SELECT count(*) FROM $CALLS JOIN StringIds ON id = nameId WHERE value GLOB"
    assert_sql "SELECT (SELECT count(*) FROM $KERNELS),
        (SELECT count(*) FROM CUPTI_ACTIVITY_KIND_MEMCPY),
        ($counted 'cudaLaunch*'), ($counted 'cudaMemcpy*'), ($counted 'cudaGetDevice*')" "$2"
}

@test "--hggc-trace-set chooses activities and calls" {
    assert_trace_set kernel-activity "3|0|0|0|0"
    assert_trace_set memory-activity "0|2|0|0|0"
    assert_trace_set kernel-api "0|0|3|0|0"
    assert_trace_set memory-api,kernel-activity "3|0|0|2|0"
    assert_trace_set default-set "3|2|3|2|0"
    assert_trace_set all "3|2|3|2|1"
}

@test "--cuda-graph-trace gives nodes by default, or whole launches" {
    local graph=(capture launch 3 upload 8 instantiate replay 5 sync)
    for option in --stats=false --cuda-graph-trace=node; do
        profile -f true $option job "${graph[@]}"
        assert_sql "SELECT count(*), count(DISTINCT graphNodeId) FROM $LAUNCHES" "15|3"
        assert_count "CUPTI_ACTIVITY_KIND_MEMCPY WHERE graphNodeId IS NOT NULL" 5
        assert_count CUPTI_ACTIVITY_KIND_GRAPH_TRACE 0
    done
    profile -f true --cuda-graph-trace=graph job "${graph[@]}"
    assert_kernels
    assert_count "CUPTI_ACTIVITY_KIND_GRAPH_TRACE WHERE end - start = 7500" 5
}

@test "--backend none and ASIGHT_BACKEND trace only the CPU side, and the report says which ran" {
    profile --backend none job push step launch 1 sync pop
    assert_kernels
    assert_ranges "step|1"
    assert_sql "SELECT value FROM asight_meta WHERE name = 'backend'" none

    ASIGHT_BACKEND=none profile -f true job launch 1 sync
    assert_kernels

    ASIGHT_BACKEND=none profile -f true --backend gpu job launch 1 sync
    assert_kernels "saxpy|1"
    assert_sql "SELECT value FROM asight_meta WHERE name = 'backend'" gpu
}

@test "with no GPU the program runs, and gets the answer it would get alone" {
    for result in 100 34; do
        STANDIN_INIT_ERROR=$result profile -f true job push step bad-launch pop
        assert_output "result $result"
        assert_ranges "step|1"
    done
}

@test "--backend gpu with no GPU, and a failing driver, are errors before the program starts" {
    STANDIN_GPUS=0 profile ! --backend gpu job touch ran
    assert_told GPU
    STANDIN_INIT_ERROR=803 profile ! job touch ran
    assert_told CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
    assert [ ! -e ran ]
    assert [ ! -e r.asysrep ]
}

@test "--stats prints the overview after the program's own output" {
    profile --stats=true job say first "${EVERYTHING[@]}"
    assert_line --index 0 first
    assert_output --partial saxpy
    assert_output --partial step
}

@test "--stats tells a loss once on one screen, and on both streams when they are apart" {
    export STANDIN_DROP_EVERY=10
    run -0 asys profile -o together --stats=true job launch 50 sync
    assert_equal "$(grep -c "lost 5:" <<<"$output")" 1
    profile --stats=true job launch 50 sync
    assert_output --partial "lost 5:"
    assert_told "lost 5:"
}

@test "--export=sqlite writes plain tables beside the report" {
    profile --export=sqlite job launch 4 sync
    use_report r.sqlite
    assert_count "sqlite_master WHERE type = 'table' AND name GLOB '*_ACTIVITY_KIND_KERNEL'" 1
    assert_count "$(sql "SELECT name FROM sqlite_master WHERE name GLOB '*_KIND_KERNEL'")" 4
}

@test "options that ask for nothing are accepted" {
    profile -s none --cpuctxsw=none --cuda-memory-usage=false --hggc-memory-usage false \
        --cudabacktrace=none --gpu-metrics-device=none --ppu-metrics-device none \
        --python-sampling=false --python-functions-trace none --pytorch none --nic-metrics false \
        --trace-fork-before-exec=true job launch 1 sync
    assert_kernels "saxpy|1"
}

@test "options that are not built are refused by name" {
    for option in --sample=system-wide --trace=mpi; do
        profile ! $option job touch ran
        assert_told "${option%=*}|${option#*=}"
        refute_told "[Uu]nknown"
    done
    assert [ ! -e ran ]
}

@test "a bad flag or value is one message and status 2" {
    for option in --frobnicate --trace=cdua --duration=soon --delay=-1 --kill=sigwhat --wait=some \
        --force-overwrite=maybe --capture-range=sometimes --capture-range-end=repeat:0 \
        --hggc-trace-set=most --process-rank-include=3-1 --spool-limit=0 --env-var=NOVALUE \
        --cuda-graph-trace=edge --grace=long; do
        profile -2 $option job touch ran
        assert_told "${option%=*}"
    done
    profile -2 -c nvtx job touch ran
    assert_told "capture"
    attempt -2 asys profile
    assert [ ! -e ran ]
    assert [ ! -e r.asysrep ]
}

@test "options after the program are the program's" {
    profile echo --stats=true -o other
    assert_output -- "--stats=true -o other"
    profile -f true -- echo -t
    assert_output -- "-t"
}
