#!/usr/bin/env bats
# acu's options, back ends, output files and exit statuses.
# shellcheck disable=SC2154 # bats sets $stderr.

load acu_helpers

setup() {
    enter_test_folder
    mkdir tmp
    export TMPDIR=$PWD/tmp
}

teardown() {
    [[ ! ${GROUP-} ]] || kill -KILL -- "-$GROUP" 2>/dev/null || true
}

# refused STATUS PATTERN OPTION...: before the program starts, and leaving nothing behind.
refused() {
    run "-$1" acu "${@:3}" touch started
    assert_output --regexp "$2"
    assert [ ! -e started ]
    assert_equal "$(ls -A tmp)" ""
}

launch_count() {
    sqlite3 "file:$1?mode=ro&immutable=1" "SELECT count(*) FROM launches" 2>/dev/null
}

# Starts a run that stays alive after its two launches, and waits until the report has them.
start_hanging_run() {
    set -m
    acu -o run "$FAULTS" hang >log 2>&1 3>&- &
    GROUP=$!
    set +m
    for _ in {1..600}; do
        [[ $(launch_count run.acurep) == 2 ]] && return
        sleep 0.05
    done
    fail "the report holds $(launch_count run.acurep) launches; acu said: $(cat log)"
}

@test "with no -o it prints details and then the summary" {
    run -0 acu "$FAULTS" loop 1
    assert_output --regexp "ended with cudaSuccess.*Section: Occupancy.*Summary of 2 launches"
    assert_equal "$(find . -path './tmp/*' -o -name '*acurep*')" ""
}

@test "-o leaves one finished file, and the standard output to the program" {
    umask 022
    run -0 --separate-stderr acu -o run "$FAULTS" loop 1
    assert_output "ended with cudaSuccess"
    assert_regex "$stderr" "wrote run.acurep with 2 launches.*Summary of 2 launches"
    assert_equal "$(find . \( -name '*run.acurep*' -o -path './tmp/*' \) -printf '%p %m')" "./run.acurep 644"
    run -0 sqlite3 run.acurep "PRAGMA integrity_check; PRAGMA journal_mode; PRAGMA user_version;
        SELECT value FROM facts WHERE name = 'state'; SELECT DISTINCT backend FROM devices"
    assert_output $'ok\ndelete\n1\ncomplete\nbuiltin'
}

@test "an existing report is replaced only with -f, and names expand" {
    echo precious >run.acurep
    refused 1 "run.acurep exists; pass -f to" -o run
    refused 2 "-f takes no value" -o run -f true
    run -0 acu -fo run true
    assert_line --partial "run.acurep is still the earlier report"
    assert_equal "$(cat run.acurep)" precious
    acu --force-overwrite --export run.acurep "$FAULTS" loop 1
    assert_equal "$(launch_count run.acurep)" 2
    for _ in 1 2; do
        RANK=3 acu --quiet -o 'r%q{RANK}_%i' "$FAULTS" loop 1
    done
    assert_equal "$(echo r3*)" "r3_1.acurep r3_2.acurep"
}

@test "paths are checked before the program starts" {
    refused 1 "cannot write the output no/run.acurep" -o no/run
    refused 1 "cannot write no/log" -o run --log-file no/log
    refused 1 "cannot keep working files in no .*--tmp-dir" -o run --tmp-dir no
    refused 2 "named twice" -o run --csv-file run.acurep
    assert [ ! -e run.acurep ]
    cp "$OLD_REPORT" old.acurep
    run -2 acu -i old.acurep --log-file ./old.acurep
    cmp old.acurep "$OLD_REPORT"
}

@test "--csv-file and --log-file take the pages away from the program's output" {
    run -0 acu --csv-file page.csv --log-file log "$FAULTS" loop 1
    assert_output "ended with cudaSuccess"
    assert_equal "$(grep -vc '^".*"$' page.csv)" 0
    grep "Theoretical Occupancy" page.csv
    grep "Summary of 2 launches" log
}

@test "the program's failure passes through, and what it launched is kept" {
    run -7 acu -o failed "$FAULTS" fail
    ulimit -c 0
    run -134 acu -o crashed "$FAULTS" crash
    assert_equal "$(launch_count failed.acurep) $(launch_count crashed.acurep)" "2 2"
    run -127 acu -o none no-such-program
    run -0 acu -o none true
    assert_line --partial "none.acurep was not written"
    assert [ ! -e none.acurep ]
}

@test "killing acu and the program keeps what was measured" {
    start_hanging_run
    kill -KILL -- "-$GROUP"
    wait "$GROUP" || true
    run -0 acu -i run.acurep --page summary
    assert_line --partial "the report is incomplete"
    assert_line --partial "Uncoalesced global loads"
}

@test "SIGTERM finishes the report, and ends acu as it ended the program" {
    start_hanging_run
    kill -TERM "$GROUP"
    status=0
    wait "$GROUP" || status=$?
    assert_equal "$status $(ls -A tmp)" "143 "
    run -0 sqlite3 run.acurep "SELECT value FROM facts WHERE name = 'state'"
    assert_output complete
}

@test "a report that cannot be put in place is kept, and named" {
    mkdir out
    # shellcheck disable=SC2016 # The inner shell expands it.
    run -1 acu -o out/run sh -c 'rm -r out && "$0" loop 1' "$FAULTS"
    assert_line --regexp "cannot write out/run.acurep: .*kept as $TMPDIR/"
    assert_equal "$(launch_count "$(find tmp -name '*.acurep')")" 2
}

@test "unknown names get near ones" {
    refused 2 "Did you mean l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum" \
        --metrics l1tex__t_sector_pipe_lsu_mem_global_op_ld.sum
    refused 2 "Did you mean .*gpu__time_duration.sum" --metrics duration
    refused 2 "Did you mean sm__warps_launched.sum" --metrics cu__warps_launched.smu
    refused 2 "Did you mean Occupancy\?" --section Ocupancy
    refused 2 "Did you mean full\?" --set ful
    refused 2 "Did you mean spills" --rule spill
    refused 2 "no metric matches" --metrics regex:nothing_like_it
    refused 2 "--metrics: .*regular expression" --metrics 'regex:('
    refused 2 "regular expression" -k 'regex:('
    refused 2 "H100" --gpu voodoo
}

@test "what is not built, or cannot be, is refused by name" {
    refused 2 "'range' is not available in this version" --replay-mode range
    refused 2 "'base' is not available in this version; .*pass none" --clock-control base
    refused 2 "--kernel-id takes CONTEXT:STREAM:NAME:INVOCATION" --kernel-id k:1
    refused 2 "'twice' is not one of kernel, application" --replay-mode twice
    refused 2 "'nowhere' is not a folder" --source-folders nowhere
    refused 2 "--kill needs --launch-count" --kill yes
}

@test "auto never takes the CPU where there is a driver" {
    unset ASIGHT_BACKEND
    export LD_LIBRARY_PATH=$BUILD/tests/standin
    refused 2 "--gpu is for the built-in device.*--backend builtin" --gpu A100
    STANDIN_INIT_ERROR=999 refused 1 "driver is installed, but cuInit returned 999.*--backend builtin"
    STANDIN_GPUS=0 refused 1 "sees no GPU.*--backend builtin"
    run -0 acu --backend builtin --page summary "$FAULTS" loop 1
    assert_line --partial "Built-in device"
}

@test "auto says that it takes the built-in device where there is no driver" {
    ldconfig -p 2>/dev/null | grep -q 'libcuda\.so\.1' && skip "this machine has a driver"
    unset ASIGHT_BACKEND
    run -0 --separate-stderr acu --metrics sectors "$FAULTS" loop 1
    assert_regex "$stderr" "built-in device"
    assert_line --regexp "^ memory_l2_theoretical_sectors_global +sector +56$"
}

@test "an ncu command line works as it is" {
    run -0 query "SELECT [Kernel Name], [Metric Value] FROM page" sh -c 'acu "$@" >&2; cat log' - \
        --target-processes all --replay-mode application --cache-control none --clock-control none \
        --kernel-name-base demangled --kernel-name 'regex:set_flag\(' --launch-skip 1 \
        --launch-count 1 --devices 0 --profile-from-start on --nvtx --import-source no \
        --metrics launch__grid_size --print-units base --print-details all --print-summary none \
        --csv --log-file log "$FAULTS" loop 3
    assert_line "set_flag(float*)|1"
    assert_equal "$(wc -l <log)" 2
}

@test "-i takes no program, nor options that act while profiling" {
    refused 2 "'touch' would not be run" -i "$OLD_REPORT"
    run -2 acu -i "$OLD_REPORT" --gpu a100
    assert_output --partial "--gpu applies when profiling"
    run -2 acu "$OLD_REPORT"
    assert_output --partial "pass it to -i"
    run -2 acu
    assert_output --partial "no program was given"
}

@test "the lists name sets, sections, metrics and GPUs" {
    run -0 acu --list-sets
    assert_line --regexp "^detailed +SpeedOfLight, "
    run -0 acu --list-sections --section SourceCounters
    assert_line --regexp "^ SourceCounters +Source Counters +detailed +yes$"
    assert_line --regexp "^ Occupancy +Occupancy +default +no$"
    run -0 acu --list-metrics --section Occupancy
    assert_line launch__occupancy_limit_registers
    refute_line launch__grid_size
    run -0 acu --query-metrics
    assert_line --regexp "^ gpu__time_duration.sum +ns +unavailable "
    assert_line --regexp "^ ptx__branches.sum +inst +by launch and line "
    run -0 acu --query-metrics --csv --metrics \
        ppu__compute_memory_throughput,ppu__dram_throughput,pu__inst_executed,cu__throughput
    assert_equal "${#lines[@]}" 6
    run -0 acu --list-gpus
    assert_line --partial A100
}

@test "it has a man page, and completes its options" {
    run -0 groff -man -ww -z "$BUILD/share/man/man1/acu.1"
    assert_output ""
    assert grep -qF 'fail\-if' "$BUILD/share/man/man1/acu-compare.1"
    # shellcheck source=/dev/null
    source "$BUILD/share/bash-completion/completions/acu"
    COMP_WORDS=(acu --page so) COMP_CWORD=2
    _asight
    assert_equal "${COMPREPLY[*]}" source
}
