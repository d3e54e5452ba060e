#!/usr/bin/env bats
# Which line of the program, and which of its workers, the reports hold responsible.

load stacks
load python_helpers

# at FILE WORD: a pattern for the line of that file whose comment is the word.
at() {
    echo "\\(${1##*/}:$(grep -nE "(#|//) $2\$" "$1" | cut -d: -f1)\\)"
}

@test "the one slow worker of a loader is named with its line, and start-up is left out" {
    local script=$SCRIPTS/slow_worker.py
    profile -t nvtx,osrt --python-sampling true "$SYSTEM_PYTHON" "$script"
    local slow=$output
    attempt asys stats -r osrt_line_sum -f csv r.asysrep
    assert_line --regexp ",1,$slow,$slow,100.0,[a-z_]+,load $(at "$script" storage)$"
    assert_line --regexp ",read,step $(at "$script" batch)$"
    assert_line --regexp ",read,[^ ]*_recv \(connection.py" # Not the line that forked that worker.
    attempt asys stats -r python_line_sum -f csv r.asysrep
    assert_line --regexp ",$slow,100.0,Sleeps,load $(at "$script" storage)$"
    assert_line --regexp ",Holds GIL,step $(at "$script" work)$"
    assert_line --regexp ",Sleeps,<module> $(at "$script" start-up)$"

    attempt asys stats r.asysrep
    output=$(tr -s ' \n' ' ' <<<"$output")
    assert_output --regexp "Python [^:]* during the steps: .*step $(at "$script" work)"
    assert_output --regexp "OS calls [^:]*: read [0-9]+% in step $(at "$script" batch)"
    assert_output --regexp "Workers .* in load $(at "$script" storage) on thread $slow"
    refute_output --regexp "$(at "$script" start-up)"
}

@test "code that was inlined from a header has the line that called it" {
    local source=$ROOT/tests/cli/lines/inlined.cpp
    c++ -O2 -g -fomit-frame-pointer -pthread -o inlined "$source"
    profile -t osrt -s process-tree ./inlined
    attempt asys stats -r osrt_line_sum -f csv r.asysrep
    assert_line --regexp ",pthread_mutex_lock,.* $(at "$source" lock)$"
    assert_line --regexp ",nanosleep,main $(at "$source" first)$"
    assert_line --regexp ",nanosleep,main $(at "$source" second)$"
    attempt asys stats -r cpu_line_sum -f csv r.asysrep
    assert_line --regexp ",main $(at "$source" compute)$"
}
