#!/usr/bin/env bats

load helpers
load ../fixtures/reports

setup() {
    enter_test_folder
    make_report run.asysrep training twin graph killed odd_names
}

tables() {
    sqlite3 "$1" "SELECT name FROM sqlite_schema WHERE type = 'table'"
}

@test "a report answers to both vendors' table names" {
    local family
    for family in CUPTI HGPTI; do
        run -0 sqlite3 run.asysrep "SELECT k.start, k.end, k.streamId, s.value, r.globalTid & 0xFFFFFF
            FROM ${family}_ACTIVITY_KIND_KERNEL k JOIN StringIds s ON s.id = k.shortName
            JOIN ${family}_ACTIVITY_KIND_RUNTIME r USING (correlationId) WHERE correlationId = 12"
        assert_output "5000000|8000000|7|grad|101"
    done
    run -0 sqlite3 run.asysrep "SELECT domainId, text FROM HGTX_EVENTS WHERE eventType = 75;
        SELECT utcTime FROM TARGET_INFO_SESSION_START_TIME;
        SELECT text FROM asight_graph_node_ranges WHERE graphNodeId >> 32 = 3 AND depth = 1"
    assert_output $'1|app\n2023-11-14T22:13:20\nattention'
}

@test "the default export has plain tables with the PPU's names" {
    run -0 asys export -t sqlite run.asysrep
    assert_line "asys: wrote run.sqlite"
    run -0 tables run.sqlite
    assert_line HGPTI_ACTIVITY_KIND_KERNEL
    assert_line HGPTI_ACTIVITY_KIND_MEMSET
    assert_line HGTX_EVENTS
    assert_line TARGET_INFO_PPU
    refute_line CUPTI_ACTIVITY_KIND_KERNEL
    refute_line asight_kernels
}

@test "the nsys schema leaves out empty tables, as nsys does" {
    asys export -q --schema nsys -o out.db run.asysrep
    run -0 tables out.db
    assert_line CUPTI_ACTIVITY_KIND_KERNEL
    assert_line NVTX_EVENTS
    refute_line CUPTI_ACTIVITY_KIND_MEMSET
    refute_line HGTX_EVENTS
}

@test "every report is the same from a report, its export, and an export of that" {
    local reports file
    reports=$(asys stats --help-reports | awk '/^  / { print $1 }' | paste -sd,)
    asys export -q -o ppu.sqlite run.asysrep
    asys export -q --schema nsys -o nsys.sqlite ppu.sqlite
    asys stats -q -r "$reports" -f csv run.asysrep >expected
    for file in ppu.sqlite nsys.sqlite; do
        asys stats -q -r "$reports" -f csv $file | cmp - expected
    done
    run -0 asys stats nsys.sqlite
    assert_output --partial "lost 12: the spool was full"
}

@test "an export harms no existing file" {
    echo mine >run.sqlite
    run -1 asys export run.asysrep
    assert_output --partial --force-overwrite
    assert_equal "$(cat run.sqlite)" mine
    run -1 asys export -f true -o run.asysrep run.asysrep
    assert_output --partial "is the report itself"
    run -1 bash -c "trap '' XFSZ; ulimit -f 8; asys export -f true run.asysrep"
    assert_output --partial "cannot write run.sqlite"
    assert_equal "$(cat run.sqlite*)" mine
    asys export -q -f true run.asysrep
    run -0 tables run.sqlite
    assert_line StringIds
}

@test "an unwritable output and an unknown type are refused" {
    run -1 asys export -o missing/out.sqlite run.asysrep
    assert_output "asys: cannot write missing/out.sqlite: No such file or directory"
    run -2 asys export -t arrow run.asysrep
    assert_output --partial "perfetto"
}
