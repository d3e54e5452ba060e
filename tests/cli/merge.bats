#!/usr/bin/env bats

load helpers
load ../fixtures/reports

# Simulates a job, whose ranks all have pid 7 and device 0, and merges it.
merge_job() {
    rm -rf job
    python3 "$ROOT/bench/ranks.py" job "$@"
    asys merge -q -f true job/*
}

query() {
    sqlite3 merged.asysrep "$1"
}

# In truth every rank begins a step at the same moment. Prints how far from that they are, in us.
true_error() {
    query "SELECT max(spread) / 1000 FROM (SELECT max(start) - min(start) AS spread
           FROM NVTX_EVENTS JOIN StringIds ON id = textId WHERE value GLOB '*Step#*' GROUP BY value)"
}

stated_error() {
    query "SELECT value / 1000 FROM asight_meta WHERE name = 'clock_error_ns'"
}

@test "offset and drift are found, and the stated error covers the true one" {
    local options
    for options in "--numbered 1" "--numbered 0" "--numbered 0 --stagger 1"; do
        # Drift alone would leave 100 us.
        # shellcheck disable=SC2086
        merge_job --steps 60 --drift-ppm 100 $options
        assert [ "$(true_error)" -le "$(stated_error)" ]
        assert [ "$(stated_error)" -le 10 ]
        run -0 query "SELECT alignment, count(*), sum(drift <> 0) FROM asight_sources GROUP BY 1;
                      SELECT count(*) FROM asight_collectives WHERE sequence = 100"
        assert_output $'collectives|3|3\nreference|1|0\n4'
    done
    merge_job --steps 60
    assert_equal "$(query "SELECT sum(drift <> 0), min(offset) FROM asight_sources")" "0|0"
}

@test "with no step numbers the jitter finds the match, and a doubtful one is not vouched for" {
    python3 "$ROOT/bench/ranks.py" job --steps 40 --numbered 0 --stagger 1
    sed -i 's/ProfilerStep/Step/' job/*
    sed -i '/nccl/{0~7d}' job/rank3.json
    asys merge -q job/*
    assert [ "$(true_error)" -le 10 ]

    python3 "$ROOT/bench/ranks.py" job --steps 6 --numbered 0 --stagger 1 --end-jitter-us 400
    sed -i 's/ProfilerStep/Step/' job/*
    run -0 asys merge -f true job/*
    assert_output --partial "their error is not known"
    assert_equal "$(stated_error)" ""
}

@test "two recorded ranks, each with holes, meet at the five collectives that they share" {
    require_test_data
    run -0 asys merge "$ASIGHT_TEST_DATA"/traces/ranks_{1,0}.json.gz
    assert_line --regexp '^collectives +5 +0\.553000 +0\.00 +332\.0 .*ranks_1'
    assert_equal "$(query "SELECT count(*), sum(duration) FROM asight_kernels")" "2258|1257545000"
}

@test "a rank that shares a communicator only with a later one is tied in through that" {
    python3 "$ROOT/bench/ranks.py" job --ranks 3
    sed -i 's/"Process Group Name": "0"/"Process Group Name": "1"/' job/rank1.json
    sed -i -E '/"Seq": [0-9]*[02468],/s/"Process Group Name": "0"/"Process Group Name": "1"/' job/rank2.json
    asys merge -q job/*
    assert_equal "$(query "SELECT group_concat(collectives) FROM asight_sources")" "0,15,15"
    assert [ "$(true_error)" -le "$(stated_error)" ]
}

@test "equal pids and device numbers stay apart, and analyze names the straggler" {
    merge_job --ranks 9 --straggler 5
    run -0 query "SELECT count(DISTINCT globalPid), count(DISTINCT gpuId), count(DISTINCT host), max(pid)
                  FROM asight_processes JOIN asight_devices USING (globalPid)
                  JOIN asight_source_processes USING (globalPid) JOIN asight_sources ON id = sourceId"
    assert_output "9|9|2|7"
    assert_equal "$(asys analyze -q -f json merged.asysrep | jq '.findings[] | select(.rule == "stragglers").rank')" 5
}

@test "every table of a report is kept, and reports of one host share its clock and GPUs" {
    make_report a.asysrep training twin graph every_table
    cp a.asysrep b.asysrep
    sqlite3 b.asysrep "UPDATE asight_meta SET value = value + 1000000000 WHERE name = 'start_clock_ns';
        UPDATE asight_meta SET value = value + 1000000321 WHERE name = 'start_utc_ns';
        UPDATE asight_collectives SET sequence = 18; UPDATE StringIds SET value = 'other' WHERE value = 'train';
        INSERT INTO asight_diagnostics VALUES ('spool_limit', 'It was full.', 5)"
    run -0 asys merge a.asysrep b.asysrep
    assert_line "asys: lost 5: b.asysrep: It was full."
    assert_line --regexp '^host clock +1000\.000000 '
    local table reports=cuda_gpu_trace,nvtx_kern_sum,range_kern_sum,api_stack_sum,osrt_sum
    for table in $(sqlite3 a.asysrep "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'asight_*'
            AND name NOT IN ('asight_meta', 'asight_gpus', 'asight_metrics', 'asight_diagnostics')
            AND name NOT GLOB '*zoom' AND name NOT GLOB '*source*'"); do
        assert_equal "$table $(query "SELECT count(*) FROM $table")" \
            "$table $(sqlite3 a.asysrep "SELECT 2 * count(*) FROM $table")"
    done
    asys stats -q -f csv -r $reports a.asysrep >expected
    asys stats -q -f csv -r $reports --filter-time /500ms merged.asysrep | diff expected -
    run -0 asys export -q -t folded --stacks python -o - merged.asysrep
    assert_line --partial "other (train.py"
    run -0 query "SELECT count(*) FROM asight_gpus; SELECT count(*) FROM asight_metrics;
        SELECT sum(count) = (SELECT value FROM asight_meta WHERE name = 'event_count') FROM asight_zoom WHERE shift = 24"
    assert_output $'2\n1\n1'
}

@test "only impossible collectives overrule a host's name, and without either the wall clock serves" {
    make_report a.asysrep training every_table
    cp a.asysrep b.asysrep
    sqlite3 b.asysrep "UPDATE asight_kernels SET start = start + 1000000"
    run -0 asys merge a.asysrep b.asysrep
    assert_line --regexp '^host clock +1 +0\.000000 '
    sqlite3 b.asysrep "UPDATE asight_kernels SET start = start + 6000000"
    run -0 asys merge -f true a.asysrep b.asysrep
    assert_line --regexp '^reference +7\.000000 '
    make_report c.asysrep training
    sqlite3 c.asysrep "UPDATE asight_meta SET value = 'node2' WHERE name = 'host';
                       UPDATE asight_meta SET value = value - 10000000 WHERE name = 'start_utc_ns'"
    run -0 asys merge -o again merged.asysrep c.asysrep
    assert_line --regexp '^reference +10\.000000 .* a\.asysrep'
    assert_line --regexp '^wall clock +0\.000000 .* unknown  c\.asysrep'
}

@test "collectives in a replayed graph, and Gloo's on the CPU, align clocks too" {
    make_report a.asysrep training
    sqlite3 a.asysrep "DELETE FROM asight_meta WHERE name = 'host'; UPDATE asight_kernels SET graphNodeId = 9 WHERE shape = 2;
        INSERT INTO asight_graph_collectives SELECT globalPid, 9, 5, 1, 0, 2, 0, NULL, 64, NULL, NULL FROM asight_processes"
    cp a.asysrep b.asysrep
    sqlite3 b.asysrep "UPDATE asight_kernels SET start = start - 123"
    run -0 asys merge a.asysrep b.asysrep
    assert_line --regexp '^collectives +5 +0\.000123 '
    python3 "$ROOT/bench/ranks.py" job --stagger 1
    sed -i 's/"kernel", "name": "ncclDevKernel[^"]*", "pid": 0/"user_annotation", "name": "gloo:all_reduce", "pid": 7/' job/*
    asys merge -q -f true job/*
    assert [ "$(true_error)" -le "$(stated_error)" ]
}

@test "a bad input or output is refused by name, and nothing is left" {
    make_report a.asysrep training
    cp a.asysrep b.asysrep
    head -c 5000 a.asysrep >cut.asysrep
    run -2 asys merge a.asysrep
    run -2 asys merge a.asysrep ./a.asysrep
    assert_output --partial "given twice"
    run -1 asys merge a.asysrep cut.asysrep
    assert_output --partial "cut.asysrep is truncated"
    run -1 asys merge -f true -o b a.asysrep b.asysrep
    assert_output --partial "itself"
    sqlite3 b.asysrep "UPDATE asight_kernels SET shape = 1 << 62"
    run -1 asys merge a.asysrep b.asysrep
    assert_output --partial "b.asysrep is damaged"
    assert_equal "$(ls -A)" $'a.asysrep\nb.asysrep\ncut.asysrep'
}
