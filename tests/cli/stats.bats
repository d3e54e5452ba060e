#!/usr/bin/env bats
# The values come from tests/fixtures/training.sql.

load helpers
load ../fixtures/reports

GEMM='"void ops::gemm<float, 4>(float*)"'

setup() {
    enter_test_folder
    make_report run.asysrep training
}

@test "the recorded nsys exports give nsys's own stats files" {
    require_test_data
    local expected name compared=0
    for expected in "$ASIGHT_TEST_DATA"/expected/*_sum.csv; do
        name=$(basename "$expected" .csv)
        asys stats -r "${name#*.}" -f csv "$ASIGHT_TEST_DATA/traces/${name%%.*}.sqlite" | cmp - "$expected"
        compared=$((compared + 1))
    done
    assert_equal "$compared" 8
}

@test "osrt_sum reads an nsys export" {
    require_test_data
    run -0 stats_rows osrt_sum:rows=1 "$ASIGHT_TEST_DATA/traces/power_iteration.sqlite"
    assert_output 99.1,1802558590,18,100142143.9,100139681.5,100128836,100185866,12857.3,poll
}

@test "the samples and stacks of an nsys export are read" {
    require_test_data
    local trace=$ASIGHT_TEST_DATA/traces/power_iteration.sqlite
    assert_equal "$(asys export -t folded -o - "$trace" | awk '{ sum += $NF } END { print sum }')" \
        "$(sqlite3 -readonly "$trace" "SELECT count(DISTINCT id) FROM SAMPLING_CALLCHAINS")"
    run -0 stats_rows osrt_stack_sum:rows=1 "$trace"
    assert_output --regexp ',poll,.+ < '
    run -0 stats_rows cpu_line_sum:rows=1 "$trace"
    assert_output --regexp '^[1-9][0-9.]*,,[0-9]+,1,,,,'
}

@test "a summary has NVIDIA's layout under NVIDIA's name, and the PPU's under the PPU's" {
    run -0 asys stats -r cuda_gpu_kern_sum,hggc_ppu_kern_sum -f csv run.asysrep
    assert_output - <<END
Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name
60.0,15000000,5,3000000.0,3000000.0,3000000,3000000,0.0,grad(float*)
40.0,10000000,5,2000000.0,2000000.0,2000000,2000000,0.0,$GEMM

Row#,Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name,
1,60.0,15000000,5,3000000,3000000,3000000,3000000,0,"grad(float*)",
2,40.0,10000000,5,2000000,2000000,2000000,2000000,0,$GEMM,
END
}

@test "every report's first row" {
    local name row checked=0
    while read -r name row; do
        assert_equal "$name $(stats_rows "$name:base:rows=1" run.asysrep)" "$name $row"
        checked=$((checked + 1))
    done <"$ROOT/tests/fixtures/training.rows"
    assert_equal "$checked" "$(asys stats --help-reports | grep -c '^  ')"
}

@test "options choose names, rows, devices, processes and threads" {
    run -0 stats_rows cuda_gpu_kern_sum:mangled:rows=1 run.asysrep
    assert_output --regexp '^60.0,[^_]*_Z4grad$'
    run -0 stats_rows cuda_gpu_kern_sum:base:thread=100 run.asysrep
    assert_output --regexp '^100.0,10000000,5,.*,gemm$'
    run -0 stats_rows cuda_api_sum:thread=7/101 run.asysrep
    assert_output --regexp '^100.0,100000,5,.*,cudaLaunchKernel$'
    run -0 stats_rows cuda_gpu_kern_sum:device=1,nvtx_sum:process=5 run.asysrep
    refute_output --partial PushPop
    refute_output --partial grad
}

@test "--filter-time keeps what overlaps it" {
    run -0 stats_rows cuda_gpu_kern_sum:base --filter-time 107ms/0.1s13ms run.asysrep
    assert_line --index 0 --regexp '^60.0,3000000,1,.*grad$'
    assert_line --index 1 --regexp '^40.0,2000000,1,.*gemm$'
}

@test "--filter-hgtx keeps the work launched in a range, and says what it inferred" {
    run -0 --separate-stderr asys stats -r cuda_gpu_kern_sum:base -f csv --filter-hgtx backward/all run.asysrep
    assert_line --index 1 --regexp '^100.0,15000000,5,.*grad$'
    assert_regex "${stderr?}" 'inferred to be in the range: 5$'
    run -0 stats_rows hggc_ppu_kern_gb_trace:base --filter-nvtx forward/2 run.asysrep
    assert_output '1,112000000,2000000,100,0,1,7,"   8    2    1"," 128    1    1","gemm",'
}

@test "a range filter that matches nothing lists the names" {
    run -1 asys stats -r nvtx_sum -f csv --filter-hgtx backwards run.asysrep
    assert_output "asys: no range is named 'backwards'; the report has step, forward, backward"
    run -1 asys stats --filter-hgtx step/5 run.asysrep
    assert_output --partial "numbered 0 to 4"
}

@test "K4, K5, K8: processes with one pid, correlation id and device number stay apart" {
    make_report twin.asysrep training twin
    run -0 stats_rows nvtx_gpu_proj_sum twin.asysrep
    assert_line --regexp '^app:other,StartEnd,7000000,2000000,1,.*,1,1.0,0.0,0.0$'
    assert_line --regexp '^:forward,PushPop,10000000,15000000,5,'
    run -0 stats_rows cuda_gpu_trace:base:device=1 --filter-hgtx other@app twin.asysrep
    assert_output --regexp '^102000000,7000000,21,[^(]*Second GPU \(1\),1,,7,gemm$'
}

@test "a range that ends on another thread holds no kernels" {
    sqlite3 run.asysrep "UPDATE asight_ranges SET eventType = 60, endTid = 101 WHERE textId = 10;
        UPDATE asight_ranges SET eventType = 60, endTid = 100 WHERE textId = 9"
    run -0 stats_rows nvtx_kern_sum run.asysrep
    assert_line --partial :step,StartEnd
    refute_output --partial :forward
}

@test "P8: a replayed kernel is linked to the ranges of its capture" {
    make_report graph.asysrep training graph
    run -0 stats_rows range_kern_sum:base graph.asysrep
    assert_line --regexp '^attention,captured,1,1000000,.*,gemm$'
    assert_line --regexp '^replay,direct,1,1000000,.*,grad$'
    refute_line --regexp '^attention.*grad$'
    run -0 stats_rows nvtx_gpu_proj_sum,hgtx_ppu_proj_sum graph.asysrep
    assert_line --regexp '^:replay,.*,1,1.0,0.0,0.0$'
    assert_line --regexp '":replay",.*,2,2.0,0.0,0.0,$'
}

@test "P11: impossible times are counted and left out" {
    sqlite3 run.asysrep "INSERT INTO asight_kernels VALUES (3, 0, 90, 0, 90, 1, 1, NULL),
        (3, 500, 91, -100, 91, 1, 1, NULL)"
    run -0 asys stats -r cuda_gpu_kern_sum -f csv run.asysrep
    assert_line --partial 40.0,10000000,5,
    assert_line --partial "impossible times: 2"
}

@test "P13: any name survives CSV, TSV and JSON, and is harmless on a terminal" {
    make_report odd.asysrep training odd_names
    asys stats -q -r cuda_gpu_kern_sum,,,nvtx_sum -f csv,tsv,json,json -o out odd.asysrep
    python3 - <<'END'
import csv, json
rows = list(csv.reader(open("out_cuda_gpu_kern_sum.csv", newline="", encoding="latin-1")))
assert rows[1][-1].encode("latin-1") == b'a"b\\c,<i>\n\t\x1b\xff\xc3\xa9'
line = open("out_cuda_gpu_kern_sum.tsv", "rb").read().split(b"\n")[1]
assert line.split(b"\t")[-1] == b'a"b\\\\c,<i>\\n\\t\x1b\xff\xc3\xa9'
name = json.load(open("out_cuda_gpu_kern_sum.json", encoding="utf-8"))[0]["Name"]
assert name == 'a"b\\c,<i>\n\t\x1b\\xFF\xe9'
assert json.load(open("out_nvtx_sum.json"))[2]["Range"] == ":" + "x" * 65536
END
    run -0 asys stats -r cuda_gpu_kern_sum odd.asysrep
    assert_output --partial 'a"b\c,<i>\x0A\x09\x1B\xFFé'
}

@test "-o writes files, and replaces them only when told to" {
    run -0 asys stats -r nvtx_sum,cuda_gpu_kern_sum:base -f .,table -o .,base run.asysrep
    assert_output $'asys: wrote run_nvtx_sum.csv\nasys: wrote base_cuda_gpu_kern_sum_base.txt'
    assert_equal "$(cat run_nvtx_sum.csv)" "$(asys stats -r nvtx_sum -f csv -o % run.asysrep)"
    echo mine >run_nvtx_sum.csv
    run -1 asys stats -r nvtx_sum -o . run.asysrep
    assert_output --partial --force-overwrite
    assert_equal "$(cat run_nvtx_sum.csv)" mine
    asys stats -r nvtx_sum -o . --force-overwrite true --force-export=true run.asysrep
    grep -q :step run_nvtx_sum.csv
}

@test "a format with no report gives the main summaries" {
    run -0 asys stats -f csv run.asysrep
    assert_equal "$(grep -c '^Row#' <<<"$output")" 5
}

@test "an output that cannot be written is an error" {
    run -1 asys stats -r nvtx_sum -o missing/base run.asysrep
    assert_output "asys: cannot write missing/base_nvtx_sum.csv: No such file or directory"
    run -1 bash -c 'asys stats -r nvtx_sum run.asysrep >/dev/full'
    assert_output --partial "cannot write the output"
}

@test "losses go to stderr unless -q is given" {
    make_report killed.asysrep training killed
    run -0 --separate-stderr asys stats -r nvtx_sum -f csv killed.asysrep
    assert_regex "${stderr?}" "incomplete.*asys recover killed.asysrep.*lost 12: the spool was full"
    assert_line --regexp '^[0-9.]+,145000000,6,.*:step$'
    run -0 --separate-stderr asys stats -q -r nvtx_sum killed.asysrep
    assert_equal "$stderr" ""
}

@test "each bad argument gets one message that names it" {
    local word arguments
    while read -r word arguments; do
        # shellcheck disable=SC2086
        run -2 asys stats $arguments run.asysrep
        assert_equal "${#lines[@]}" 1
        assert_output --partial -- "$word"
    done <<END
nothing_sum -r nothing_sum
colour -r nvtx_sum:colour
rows -r nvtx_sum:rows=many
device -r nvtx_sum:device=
nvtx-name -r cuda_gpu_sum:nvtx-name
xml -r nvtx_sum -f xml
hdoc -r nvtx_sum -f hdoc
@command -r nvtx_sum -o @cat
--filter-time --filter-time 5s/1s
--timeunit --timeunit ms
one another.asysrep
END
}

@test "--help-reports gives a report's columns" {
    run -0 asys stats --help-reports hgtx_kern_trace
    assert_line "  Graph Node ID"
}
