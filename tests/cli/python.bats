#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # Checks run inside their tests.
# The Python options, on the system's python3 and on each interpreter in $ASIGHT_TEST_PYTHONS.

load profiling
load python_helpers

SAMPLES="asight_python_samples p JOIN asight_tracks t ON t.id = p.track
    JOIN asight_stacks s ON s.id = p.stackId JOIN asight_frames f ON f.id = s.frameId
    JOIN StringIds n ON n.id = f.nameId"
EVERYTHING=(--python-sampling true --python-backtrace cuda --python-functions-trace all)

on_builtin() {
    LD_LIBRARY_PATH='' profile -f true --backend builtin "$@"
}

check_layout() {
    local headers
    headers=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [[ -e $headers/Python.h ]] || skip "$PYTHON has no headers"
    cc -w -I"$ROOT" -I"$headers" -o check "$CASES/check_layout.c" "$ROOT/hgpti/python/layout.c"
    ./check
}

@test "our offsets are those of the interpreter's headers" {
    for_each_python check_layout
}

check_stacks() {
    on_builtin --python-sampling true --python-backtrace hggc "$@" "$PYTHON" "$CASES/places.py"
    "$SYSTEM_PYTHON" "$CASES/compare_stacks.py" "$REPORT" "${2:-24}"
}

@test "samples and the stacks of launches and allocations are what Python itself says" {
    for_each_python check_stacks
}

@test "a stack can be 512 frames deep, also while functions are traced" {
    for_each_python check_stacks --python-backtrace-depth 512 --python-functions-trace all
}

@test "launches that CUPTI reports have their stacks too" {
    profile --python-backtrace cuda "$SYSTEM_PYTHON" -c "import ctypes
cuda = ctypes.CDLL('libcuda.so.1')
cuda.standin_kernel.restype = ctypes.c_void_p
def launch(kernel): assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
cuda.cuInit(0)
launch(ctypes.c_void_p(cuda.standin_kernel(b'idle', ctypes.c_uint64(1000))))
cuda.cuCtxSynchronize()"
    attempt asys export -t folded --stacks cuda -o folded "$REPORT"
    assert_regex "$(<folded)" '^[^;]*;<module> \(<string>:6\);launch \(<string>:4\);cuLaunchKernel [0-9]+$'
}

check_gil() {
    profile -f true --python-sampling true "$PYTHON" "$CASES/gil.py"
    # Each thread's usual state: 1 holds the GIL, 2 waits for it, 4 sleeps.
    assert_sql "SELECT name, state FROM (SELECT name, state, max(count) AS most FROM
        (SELECT replace(n.value, 'Condition.', '') AS name, state, count(*) AS count FROM $SAMPLES
        WHERE name IN ('compute', 'hold', 'wait', 'want') GROUP BY 1, 2) GROUP BY 1) WHERE most > 20" \
        "compute|0" "hold|5" "wait|4" "want|6"
    # The largest of a thread's four times, by its place among them.
    attempt asys stats -q -r python_gil_sum -f json "$REPORT"
    run jq -r 'sort_by(."Starts in")[] | [.[]][:4] as $times | "\(."Starts in") \($times |
        index($times | max))"' <<<"$output"
    assert_output $'<module> 0\ncompute 2\nsleep 3\nwant 1'
    attempt asys stats -q -r python_gil_func_sum:rows=1,python_func_sum -f csv "$REPORT"
    assert_line --index 1 --regexp ',hold,.*/gil.py:8$'
    assert_line --regexp '^[0-9.,]+,compute,.*/gil.py:20$'
}

@test "threads are sampled while one keeps the GIL, each with its state" {
    for_each_python check_gil
}

check_merging() {
    on_builtin -t cuda,osrt --cudabacktrace all:0 -s process-tree --python-sampling true \
        --sample-backtrace-depth 99 "$@" "$PYTHON" "$CASES/through_c.py"
    local through='<module> [^;]*;sort [^;]*;.*;ffi_call;.*qsort[^;]*;.*;compare [^;]*;'
    local kind callee
    for kind in cpu osrt cuda; do
        case $kind in
        cpu) callee='compress [^;]*;(.*;)?deflate' ;;
        osrt) callee='rest [^;]*;.*(nanosleep|select) ' ;;
        cuda) callee='launch [^;]*;.*ffi_call;.*cuLaunchKernel ' ;;
        esac
        attempt asys export -t folded --stacks "$kind" -f true -o folded "$REPORT"
        run grep -E "$through$callee" folded
        assert_success
        refute_output --partial _PyEval_EvalFrameDefault
    done
}

@test "native stacks have Python's frames in their places, on both sides of a callback from C" {
    for_each_python check_merging
}

@test "samples add up to the time that passed, though most were missed" {
    profile --python-sampling true --python-sampling-frequency 10000 "$SYSTEM_PYTHON" -c "
import threading, time
for _ in range(100): threading.Thread(target=time.sleep, args=[9], daemon=True).start()
time.sleep(0.5)"
    assert_diagnosed "Python sampling reached"
    assert_sql "SELECT sum(duration) * 1.0 / (max(start) - min(start)) BETWEEN 0.7 AND 1.3
        FROM asight_python_samples GROUP BY track ORDER BY count(*) DESC LIMIT 1" 1
}

@test "asys says when Python's frames lower the rate of CPU samples" {
    local options=(-f true -s process-tree --cpuctxsw none --python-sampling true)
    profile "${options[@]}" --sample-period 100us "$SYSTEM_PYTHON" -c pass
    assert_diagnosed "To have Python's frames, CPU samples come from a timer: at most [0-9]+ a second"
    profile "${options[@]}" --sample-period 20ms "$SYSTEM_PYTHON" -c pass
    refute_told timer
}

@test "a program with no file descriptor left is told of that, and not of the working folder" {
    profile -t osrt "$SYSTEM_PYTHON" -c "
import resource, threading, time
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
threading.Thread(target=time.sleep, args=[0.01]).start()"
    assert_diagnosed "too many open files. Raise .ulimit -n"
}

check_workers() {
    profile -f true --python-sampling true --python-functions-trace module:__main__ \
        "$PYTHON" "$CASES/workers.py"
    local names=(after_exec by_fork by_forkserver by_spawn)
    assert_sql "SELECT n.value FROM $SAMPLES WHERE n.value GLOB 'by_*' OR n.value = 'after_exec'
        GROUP BY 1 HAVING count(DISTINCT globalPid) = 1 AND count(*) = count(DISTINCT start)" \
        "${names[@]}"
    # Its range and its samples are on one thread.
    assert_sql "SELECT DISTINCT n.value FROM $SAMPLES JOIN $RANGES r
        ON r.name = '__main__.' || n.value AND r.globalTid = t.globalPid + t.tid
        WHERE n.value NOT GLOB '<*' ORDER BY 1" "${names[@]}"
}

@test "workers are followed through fork, spawn, forkserver and exec" {
    for_each_python check_workers
}

check_functions() {
    profile -f true --python-functions-trace module:__main__ --python-functions-threshold 25000000 \
        "$PYTHON" "$CASES/calls.py"
    assert_sql "SELECT name, count(*), count(DISTINCT globalTid) FROM $RANGES
        WHERE name GLOB '__main__.[a-z]*' GROUP BY 1 ORDER BY 1" \
        "__main__.fails|1|1" "__main__.größe|1|1" "__main__.pieces|3|1" "__main__.raw_thread|1|1" \
        "__main__.slow|4|3"
    assert_sql "SELECT pause.name, pause.int64Value FROM $RANGES pause JOIN $RANGES finalizer
        ON finalizer.start BETWEEN pause.start AND pause.end
        WHERE pause.name GLOB 'collect*' AND finalizer.name = '__main__.<lambda>'" \
        "collect generation 2|$output"
}

@test "slow calls and collections of every thread are ranges, beside the program's own profilers" {
    for_each_python check_functions
}

check_json() {
    profile -f true --python-functions-trace rules.json --python-functions-threshold 0 \
        "$PYTHON" "$CASES/calls.py"
    attempt asys stats -q -r nvtx_sum -f csv "$REPORT"
    run sort < <(grep -v 'Python GC:\|<module>\|Instances' <<<"$output" | cut -d, -f3,10)
    local class=JSONDecoder.
    "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || class=
    assert_output "1,Codec:json.decoder.${class}raw_decode
1,Python Hgtx:json.dumps
10,Mine:__main__.quick"
    assert_sql "SELECT DISTINCT printf('%x', color) FROM $RANGES WHERE name GLOB '*quick'" ff76b900
}

@test "a JSON file chooses functions, and their domains" {
    printf '\xef\xbb\xbf%s\r\n' '[{"module": "json", "functions": ["dumps"], "_comment": "x"},
        {"module": "__main__", "domain": "Mine", "color": "0x76B900", "functions": ["quick",
         {"function": "JSONDecoder.raw_decode", "module": "json.decoder", "domain": "Codec"}]}]' \
        >rules.json
    for_each_python check_json
}

check_survival() {
    on_builtin "${EVERYTHING[@]}" -s process-tree -t cuda,osrt "$PYTHON" -X dev -W error "$CASES/rough.py"
    assert_output survived
    refute_told 'Warning|Exception|Fatal'
    assert_state complete
    assert_sql "SELECT count(DISTINCT track) > 240 FROM asight_call_stacks" 1
}

@test "forks, signals, deep recursion and threads that come, go and outlive Python do no harm" {
    for_each_python check_survival
}

check_venv() {
    "$PYTHON" -m venv --clear --without-pip 'my env'
    mkdir -p custom
    echo 'print("customised")' >custom/sitecustomize.py
    local flag program='import time; (lambda: time.sleep(0.1))()'
    for flag in -B -IS; do
        PYTHONPATH=custom profile -f true "${EVERYTHING[@]}" 'my env/bin/python' "$flag" -c "$program"
        assert_output "$([[ $flag == -IS ]] || echo customised)"
        assert_count "$RANGES WHERE name = '__main__.<lambda>'" 1
        assert_sql "SELECT count(*) > 0 FROM $SAMPLES WHERE n.value = '<lambda>'" 1
    done
}

@test "a venv, the user's sitecustomize and isolated mode all work" {
    for_each_python check_venv
}

check_embedding() {
    local flags
    read -ra flags < <("$PYTHON" -c 'from sysconfig import get_config_var as v
print("-I" + v("INCLUDEPY"), "-L" + v("LIBDIR"), "-Wl,-rpath," + v("LIBDIR"), "-lpython" + v("LDVERSION"))')
    cc -o embeds "$CASES/embeds.c" "${flags[@]}" 2>/dev/null && grep -q libpython embeds || return 0
    embedded=true
    profile -f true --python-sampling true --python-functions-trace module:__main__ ./embeds
    assert_count "$RANGES WHERE name = '__main__.in_main'" 2
    assert_sql "SELECT n.value FROM $SAMPLES WHERE n.value GLOB 'in_*'
        GROUP BY 1 HAVING count(*) = count(DISTINCT start)" in_main in_subinterpreter
}

@test "a program can embed Python, start it twice and have subinterpreters" {
    local embedded=
    for_each_python check_embedding
    [[ $embedded ]] || skip "no interpreter has headers and a shared library"
}

@test "only the capture range is recorded" {
    profile -c cudaProfilerApi --kill none "${EVERYTHING[@]}" "$SYSTEM_PYTHON" -c "
import ctypes, time
cuda = ctypes.CDLL('libcuda.so.1')
def before(): time.sleep(0.05)
def inside(): time.sleep(0.1)
def after(): time.sleep(0.05)
cuda.cuInit(0); before(); cuda.cuProfilerStart(); inside(); cuda.cuProfilerStop(); after()"
    local three="('before', 'inside', 'after')"
    assert_sql "SELECT DISTINCT n.value FROM $SAMPLES WHERE n.value IN $three" inside
    assert_sql "SELECT name FROM $RANGES WHERE substr(name, 10) IN $three" __main__.inside
}

@test "without the options the interpreter is left alone" {
    local program='import atexit, gc; print(len(gc.callbacks), atexit._ncallbacks())'
    profile "$SYSTEM_PYTHON" -S -c "$program"
    assert_output "$("$SYSTEM_PYTHON" -S -c "$program")"
    assert_count asight_python_samples 0
}

check_refusal() {
    PYTHONPATH=$CASES on_builtin "${EVERYTHING[@]}" "$PYTHON" -c \
        'from driver import *; cuda.cuLaunchKernel(*LAUNCH); cuda.cuCtxSynchronize()'
    assert_diagnosed 'Python 3\.[0-9.]+(, free-threaded,)? is not supported.* 3\.8 to 3\.13 are'
    assert_count asight_python_samples 0
    assert_count "$KERNELS" 1
}

@test "an interpreter that is not supported gets a message, and the rest of the trace" {
    [[ $UNSUPPORTED_PYTHONS ]] || skip "ASIGHT_TEST_UNSUPPORTED_PYTHONS is not set"
    PYTHONS=$UNSUPPORTED_PYTHONS for_each_python check_refusal
}

@test "so does a version from the future, and a program that is not Python" {
    cc -shared -fPIC -o future.so -x c - <<<'char *Py_GetVersion(void) { return "4.0.1 (main)"; }'
    profile -e LD_PRELOAD="$PWD/future.so" "${EVERYTHING[@]}" job launch 3
    assert_diagnosed 'Python 4\.0\.1 is not supported'
    assert_count "$KERNELS" 3
    profile -f true --python-sampling true job launch 3
    assert_diagnosed 'No process of the run started as CPython'
    profile -f true --pytorch autograd-nvtx "$SYSTEM_PYTHON" -c pass
    assert_diagnosed 'No process of the run imported PyTorch'
}

@test "a process in another pid namespace is said not to be sampled" {
    require_namespaces --pid --fork
    profile --python-sampling true unshare --map-root-user --pid --fork "$SYSTEM_PYTHON" -c \
        'import time; time.sleep(0.1)'
    assert_diagnosed 'not sampled: asys does not share a pid namespace'
}

@test "bad options and filters are refused with their cause" {
    refused() {
        profile -2 "${@:2}" true
        assert_told "$1"
    }
    refused 'from 1 to 10000' --python-sampling-frequency 0
    refused 'from 1 to 512' --python-backtrace-depth 513
    refused 'needs CUDA calls to be traced' -t nvtx --python-backtrace cuda
    refused "'functions-trace' is not available" --pytorch functions-trace
    refused "module's name is missing" --python-functions-trace module:a,,b
    refused "'torch' cannot be read" --python-functions-trace torch
    refused 'more than 1048576 bytes' --python-functions-trace /dev/zero
    refused 'not JSON' --python-functions-trace <(echo '[{')
    refused 'entry 2: "modul" is not a key' --python-functions-trace \
        <(echo '[{"module": "a"}, {"modul": "b"}]')
    refused 'more than 32768 bytes' --python-functions-trace "module:$(seq -s, 3000)"
}
