# shellcheck shell=bash
# For tests that profile programs on the stand-in driver. tests/programs/job.c explains the words
# after `job`, and tests/standin/standin.h the STANDIN_ variables. The report is r.asysrep.

load helpers

export PROGRAMS=$BUILD/tests/programs SCRIPTS=$ROOT/tests/programs STANDIN=$BUILD/tests/standin
HANG_SECONDS=120

setup() {
    enter_test_folder
    mkdir tmp
    export TMPDIR=$PWD/tmp PATH=$PROGRAMS:$PATH LD_LIBRARY_PATH=$STANDIN PYTHONDONTWRITEBYTECODE=1
    unset RANK OMPI_COMM_WORLD_RANK SLURM_PROCID PMI_RANK CUDA_VISIBLE_DEVICES "${!ASIGHT_@}"
    export ASIGHT_SESSIONS_DIR=$PWD/sessions
    use_report r.asysrep
    ASYS_PID=
}

teardown() {
    [[ ! $ASYS_PID ]] || kill -KILL -- "-$ASYS_PID" 2>/dev/null || true
}

# attempt [-STATUS] COMMAND...: sets $output and $stderr, and expects that status (0).
attempt() {
    local expected=-0
    if [[ $1 == -[0-9]* || $1 == '!' ]]; then
        expected=$1
        shift
    fi
    run "$expected" --separate-stderr timeout --signal=KILL "$HANG_SECONDS" "$@"
    # shellcheck disable=SC2154 # run sets it.
    ((status != 128 + 9)) || fail "it hung"
}

# profile [-STATUS] ARGUMENT...
profile() {
    local expected=-0
    if [[ $1 == -[0-9]* || $1 == '!' ]]; then
        expected=$1
        shift
    fi
    attempt "$expected" asys profile -o r "$@"
}

# Starts asys as the leader of a new process group, with its streams in the files out and err.
start_profile() {
    setsid env --default-signal asys profile -o r "$@" >out 2>err 3>&- &
    ASYS_PID=$!
}

start_launch() {
    setsid env --default-signal asys launch "$@" >out 2>err 3>&- &
    ASYS_PID=$!
    eventually grep -qs launched err
}

# finish_profile [STATUS]: waits for asys, then sets $output and $stderr.
finish_profile() {
    local ended=0
    eventually has_ended "$ASYS_PID"
    wait "$ASYS_PID" || ended=$?
    run cat out
    stderr=$(<err)
    assert_equal "$ended" "${1:-0}"
}

kill_everything() {
    kill -KILL -- "-$ASYS_PID"
    finish_profile 137
}

has_ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

eventually() {
    local deadline=$((SECONDS + HANG_SECONDS / 4))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never came true: $*" || return 1
        sleep 0.02
    done
}

await_file() {
    eventually test -s "$1"
}

use_report() {
    REPORT=$1
}

sql() {
    sqlite3 -readonly "$REPORT" "$1"
}

sql_gives() {
    [[ $(sql "$1" 2>/dev/null) == "$2" ]]
}

# assert_sql QUERY ROW...
assert_sql() {
    local IFS=$'\n' rows
    rows=$(sql "$1")
    assert_equal "$rows" "${*:2}"
}

assert_count() {
    assert_sql "SELECT count(*) FROM $1" "$2"
}

KERNELS=CUPTI_ACTIVITY_KIND_KERNEL
CALLS=CUPTI_ACTIVITY_KIND_RUNTIME
# A subquery, so that a test can use the text of a range whichever way it is stored.
RANGES="(SELECT coalesce(e.text, s.value) AS name, e.* FROM NVTX_EVENTS e
    LEFT JOIN StringIds s ON s.id = e.textId WHERE eventType IN (34, 59, 60))"
# Each kernel (k) with the call (c) that launched it.
# shellcheck disable=SC2034 # The bats files use it.
LAUNCHES="$KERNELS k JOIN $CALLS c
    ON c.correlationId = k.correlationId AND c.globalTid >> 24 = k.globalPid >> 24"

# Each of these takes NAME|COUNT rows, in order of name.
assert_kernels() {
    assert_sql "SELECT value, count(*) FROM $KERNELS JOIN StringIds ON id = shortName
        GROUP BY 1 ORDER BY 1" "$@"
}

assert_calls() {
    assert_sql "SELECT value, count(*) FROM $CALLS JOIN StringIds ON id = nameId
        GROUP BY 1 ORDER BY 1" "$@"
}

assert_ranges() {
    assert_sql "SELECT name, count(*) FROM $RANGES GROUP BY 1 ORDER BY 1" "$@"
}

assert_state() {
    assert_sql "SELECT value FROM asight_meta WHERE name = 'state'" "$1"
}

lost() {
    sql "SELECT coalesce(sum(count), 0) FROM asight_diagnostics"
}

assert_whole() {
    assert_state complete
    assert_sql "SELECT * FROM asight_diagnostics WHERE count > 0"
}

# The extended regular expression matches what asys said.
assert_told() {
    [[ $stderr =~ $1 ]] || fail "stderr does not match '$1': $stderr"
}

# On either stream.
# shellcheck disable=SC2154 # run sets them.
assert_printed() {
    assert_regex "$output$stderr" "$1"
}

refute_told() {
    [[ ! $stderr =~ $1 ]] || fail "stderr matches '$1': $stderr"
}

# It was said, and it is in the report for whoever reads that later.
assert_diagnosed() {
    assert_told "$1"
    assert_regex "$(sql "SELECT message FROM asight_diagnostics")" "$1"
}

# Grouping marks aside, asys printed the count that it stored.
assert_lost() {
    assert_equal "$(lost)" "$1"
    assert_regex "${stderr//,/}" "(^|[^0-9])$1([^0-9]|$)"
}

assert_no_session_left() {
    assert_equal "$(find tmp -mindepth 2)" ""
}

require_namespaces() {
    unshare --map-root-user "$@" true 2>/dev/null || skip "unshare $* is not allowed here"
}
