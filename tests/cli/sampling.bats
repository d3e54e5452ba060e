#!/usr/bin/env bats
# CPU sampling, by perf events and by timer. A timer can take as few as 100 samples a second.
# shellcheck disable=SC2317 # check_both calls the functions named check.

load stacks

# check_both FUNCTION ARGUMENT...: profiles each way that works here, and checks the folded stacks.
check_both() {
    if has_perf_events; then
        profile -f true -s process-tree "${@:2}"
        assert_whole
        fold
        "$1"
    fi
    profile_by_timer "${@:2}"
    assert_whole
    fold
    "$1"
}

@test "samples have whole stacks in code without frame pointers, and add up to its CPU time" {
    require_perf_events
    profile -s process-tree -t none --stats=true host split 300
    assert_line --regexp "^CPU time .* samples: seventy [0-9]+%, thirty [0-9]+%"
    assert_line --regexp "^Threads  1 ran for"
    assert_sql "SELECT sum(duration) BETWEEN 200e6 AND 450e6 FROM asight_cpu_samples" 1
    assert_sql "SELECT count(*) FROM asight_processes" 1
    fold
    assert_weight '^host;_start;.*;main;split;seventy ' 140
    assert_weight '^host;_start;.*;main;split;thirty ' 40 140
    attempt asys stats -r cpu_func_sum -f csv r.asysrep
    assert_line --index 0 "Self (%),Self Time (ns),Self Samples,Total (%),Total Time (ns),Total Samples,Name,Module"
    assert_line --index 1 --regexp ",seventy,$PROGRAMS/host$"
    assert_line --regexp "^0\.0,0,0,(9[0-9]|100)\.[0-9],[0-9]+,[0-9]+,main,"

    # The wide summaries hold the same samples, and no path is stored twice.
    assert_sql "SELECT DISTINCT sum(count) FROM asight_stack_zoom GROUP BY shift" \
        "$(sql "SELECT count(*) FROM asight_cpu_samples")"
    assert_sql "SELECT * FROM asight_stacks GROUP BY parentId, frameId HAVING count(*) > 1"
}

@test "the period, the depth and -b none are obeyed" {
    require_perf_events
    profile -s process-tree --sample-period 5ms --sample-backtrace-depth 60 host deep 40 60 deep 70 60
    fold
    assert_weight ';main;deep(;descend){41};spin ' 6 20
    assert_weight '^host;\[truncated\](;descend){59};spin ' 6 20
    profile -f true -s process-tree --sampling-frequency 2000 -b none --cpuctxsw none host deep 5 40
    assert_count asight_cpu_slices 0
    fold
    assert_weight '^host;\[truncated\];spin ' 50
}

@test "where perf events are forbidden a timer samples, and asys says so" {
    profile_by_timer host split 300
    assert_diagnosed "Perf events are not available \(this container.*timer.*at most [0-9]+ a second"
    assert_sql "SELECT sum(duration) BETWEEN 150e6 AND 450e6 FROM asight_cpu_samples" 1
    fold
    assert_weight '^host;_start;.*;main;split;seventy ' 8
    attempt host without-perf asys status
    assert_line --regexp "CPU sampling .*Perf events are not"
}

@test "blocking calls are never interrupted, and the program's signals stay its own" {
    check() {
        assert_weight ';main;block' 1
        assert_weight ';main;transfer' 1
        assert_weight ';signals;with_handlers;spin' 1
        assert_weight ';signals;with_small_signal_stack;spin' 1
        assert_weight ';signals;with_all_blocked;spin' 1
        assert_weight ';main;signals;.*;spin_in_handler;spin' 1
    }
    check_both check -t osrt --sample-period 200us host block 60 transfer 40 signals
}

@test "forks, execs and threads that come and go are sampled, each under its own id" {
    check() {
        assert_weight ';main;fork_with;in_child;spin' 1
        assert_weight ';in_thread;spin' 3
        assert_weight ';main;plain;spin' 1
        assert_sql "SELECT count(DISTINCT globalPid), count(DISTINCT pid) FROM asight_processes" "3|2"
        assert_sql "SELECT count(DISTINCT track) >= 5 FROM asight_cpu_samples" 1
    }
    check_both check -t osrt host cancel fork 40 threads 4 25 threads 100 0 exec spin 40
}

@test "a library that takes an unloaded one's place has its own names, which stay in the report" {
    check() {
        assert_weight ';main;load;plugin_one' 1
        assert_weight ';main;load;plugin_two' 1
    }
    cp "$PROGRAMS/libraries/plugin.so" one.so
    objcopy --redefine-sym plugin_one=plugin_two one.so "t;w o.so"
    check_both check host load ./one.so plugin_one 40 load "./t;w o.so" plugin_one 40
    rm ./*.so
    fold
    check
}

@test "a thread can be in the loader at any sample, while others spawn programs and exit" {
    check() {
        assert_weight ';load_for_ever;.*dl(open|close)' 1
    }
    check_both check -t osrt --sample-period 200us host keep-loading "$PROGRAMS/libraries/plugin.so" spawn 10 nap 100
}

@test "wrong unwind tables, fibers and C++ exceptions do no harm" {
    check() {
        assert_weight '\[truncated\];misdescribed' 1
        assert_weight ';on_fiber;spin' 1
        assert_weight ';main;void shop::order<int>\(int, int&\);.*__cxa_throw' 1
    }
    check_both check -t osrt --osrt-threshold 0 --osrt-backtrace-threshold 3us --sample-period 500us \
        sh -c "host strange-stacks && throws"
}

@test "a stripped program's functions are told apart by where they start" {
    strip -o bare "$PROGRAMS/host"
    LD_LIBRARY_PATH=$BUILD/lib profile -s process-tree ./bare spin 60
    attempt asys stats -r cpu_func_sum:rows=1 -f csv r.asysrep
    assert_line --partial ",bare+0x$(nm "$PROGRAMS/host" | sed -n 's/^0*\(.*\) t spin$/\1/p'),"
}

@test "slices say when a thread ran and why it stopped, with or without samples" {
    require_perf_events
    profile --cpuctxsw process-tree -t none host spin 30 nap 100 spin 30
    assert_count asight_cpu_samples 0
    assert_sql "SELECT sum(duration) BETWEEN 55e6 AND 130e6, sum(endState = 3) FROM asight_cpu_slices" "1|1"
    assert_sql "SELECT min(gap) >= 0, sum(gap >= 99e6 AND endState = 1) FROM (SELECT endState,
        lead(start) OVER (ORDER BY start) - start - duration AS gap FROM asight_cpu_slices)" "1|1"
    assert_sql "SELECT sum(isSchedIn) = sum(NOT isSchedIn), count(*) >= 4 FROM SCHED_EVENTS" "1|1"
}

@test "only capture windows are sampled, and each window's report has its own" {
    check() {
        assert_weight ';plain;spin' 2
        assert_weight ';split' 0 0
        assert_sql "SELECT count(*) FROM asight_cpu_slices s WHERE NOT EXISTS (SELECT 1 FROM asight_windows w
            WHERE s.start >= w.start AND s.start + s.duration <= w.end)" 0
    }
    check_both check -c nvtx -p step --capture-range-end merge \
        host split 30 push step spin 40 pop split 70 push step spin 40 pop split 20
    profile -f true -s process-tree -c nvtx -p step --capture-range-end repeat \
        host push step spin 40 pop push step split 40 pop
    use_report r.2.asysrep
    fold
    assert_weight ';split' 1
    assert_weight ';plain' 0 0
    assert_sql "SELECT sum(count) FROM asight_stack_zoom WHERE shift = 32" "$(weight_of .)"
}

@test "ranks that are left out are not sampled" {
    check() {
        assert_weight ';plain;spin' 1
        assert_weight ';split' 0 0
    }
    check_both check --process-rank-include 1 sh -c "RANK=0 host split 40 nap 250; RANK=1 host spin 40"
}

@test "recover keeps the samples and waits of a killed run, with their names" {
    start_profile -s process-tree -t osrt host spin 40 nap 100 split 60 nap 5 touch reached nap 60000
    await_file reached
    sleep 0.1
    kill_everything
    attempt asys recover r.asysrep
    assert_state recovered
    assert_count asight_processes 1
    fold
    assert_weight ';main;split;seventy' 1 70
    fold --stacks osrt
    assert_weight ';main;nap;usleep ' 105000000
}

@test "what the kernel drops while asys is stopped is counted" {
    require_perf_events
    start_profile -s process-tree --sample-period 100us host touch ready nap 100 spin 200 touch reached spin 200
    await_file ready
    kill -STOP "$ASYS_PID"
    await_file reached
    kill -CONT "$ASYS_PID"
    finish_profile
    assert_diagnosed "the kernel dropped some"
    assert_lost "$(sql "SELECT count FROM asight_diagnostics WHERE kind = 'perf_lost' AND count > 500")"
}

@test "with none of it asked for, nothing more is loaded, opened or recorded" {
    # shellcheck disable=SC2016 # The inner shell expands it.
    profile sh -c 'cat /proc/self/maps /proc/self/timers; ls -l /proc/$PPID/fd; host spin 10 nap 1'
    refute_output --regexp "libasys-(osrt|timer)|perf_event|notify:"
    assert_sql "SELECT value FROM asight_meta WHERE name = 'event_count'" 0
    attempt -1 asys export -t folded r.asysrep
    assert_told "has no such stacks.*--sample"
}

@test "bad values are refused by name" {
    for option in --sample=system-wide --backtrace=lbr --sample-period=1000 --sample-period=soon \
        --sampling-frequency=0 --sample-backtrace-depth=513 --osrt-threshold=-1 \
        --hggcbacktrace=all:x --hggcbacktrace=some --cpuctxsw=; do
        profile -2 "$option" host touch ran
        assert_told "${option%=*}"
    done
    profile -2 -t nvtx --cudabacktrace all host touch ran
    assert_told "needs its calls to be traced"
    assert [ ! -e ran ]
}
