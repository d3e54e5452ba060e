#!/usr/bin/env bats
# asys analyze, on simulated jobs whose every time is known, and on recorded traces.

load helpers
load analyze_helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    simulate healthy running_ahead starved hidden_loader loader_between_steps stalling_loader unmarked \
        marked_layers tiny sparse syncing pageable pinned churning checkpoints collecting compiling \
        compiling_unmarked logging shared no_steps two_streams
}

setup() {
    enter_test_folder
    cp "$BATS_FILE_TMPDIR"/*.json .
}

# Steps that do not sum, or do not meet; and breaks in the critical path.
# shellcheck disable=SC2016
BROKEN_SUMS='[(.lanes[].steps | . as $steps | to_entries[] | .key as $i | .value
    | select(.step_ns != .compute_ns + .communication_ns + .copy_ns + .idle_ns
        or .idle_ns != (.idle_causes | add)
        or ($steps[$i + 1] and .start_ns + .step_ns != $steps[$i + 1].start_ns))),
    (.critical_path | select(. and .duration_ns != ([.segments[].duration_ns] | add)))]'

@test "a healthy run has no findings, and its first step is warm-up" {
    assert_equal "$(ask '[.findings, (.lanes[] | .steady_steps, .warm_up_steps, .steps[1].number, (.mean.compute_ns | ms))]' healthy.json)" \
        "[[],11,1,101,20]"
    run -0 asys analyze healthy.json
    assert_line "No rule found a problem."
}

@test "steps follow the GPU when the host runs ahead, with the backward pass of another thread" {
    assert_equal "$(ask '[.lanes[0].steps[] | .compute_ns | ms] | unique' running_ahead.json)" "[20]"
    assert_equal "$(findings running_ahead.json)" ""
    assert_equal "$(ask '[.critical_path.segments[] | "\(.on) \(.range) \(.duration_ns | ms)"]' running_ahead.json)" \
        '["gpu forward 8","gpu backward 10","gpu optimizer 2"]'
}

@test "a loader is a finding only where the GPU waits for it" {
    assert_equal "$(findings starved.json)" "input_starvation data_loading 8 data"
    assert_equal "$(findings loader_between_steps.json)" "input_starvation data_loading 8 enumerate(DataLoader)"
    assert_equal "$(findings stalling_loader.json)" "input_starvation data_loading 5 data"
    assert_equal "$(ask '[.findings, (.lanes[0].mean.loader_ns | ms)]' hidden_loader.json)" "[[],8]"
}

@test "with no ranges, steps are found by repetition and the loader is only suspected" {
    assert_equal "$(findings unmarked.json)" "input_starvation data_loading 8"
    assert_equal "$(ask '.lanes[0] | [.steady_steps, (.median_step_ns | ms)]' unmarked.json)" "[10,28.1]"
    run -0 asys analyze unmarked.json
    assert_output --partial "probably"
}

@test "a range that marks layers is not taken for the step, unless it is named" {
    assert_equal "$(ask '.lanes[0].median_step_ns | ms' marked_layers.json)" 17
    assert_equal "$(ask '.lanes[0].median_step_ns | ms' --step-range attention marked_layers.json)" 0.5
    run -1 asys analyze --step-range atention marked_layers.json
    assert_output --partial "no range named 'atention'"
}

@test "steps that run the optimizer are no outliers among those that accumulate gradients" {
    simulate accumulating
    assert_equal "$(findings accumulating.json)" ""
    simulate accumulating:stall=23
    assert_equal "$(ask '[.lanes[0].steps[] | select(.kind == "outlier") | .number]' accumulating.json)" "[23]"
    simulate accumulating:marks=0
    assert_equal "$(ask '[.findings, (.lanes[0].median_step_ns | ms)]' accumulating.json)" "[[],92.1]"
}

@test "a wait for another GPU is no needless sync, and a GPU that is hardly used is left out" {
    simulate two_gpus
    assert_equal "$(findings two_gpus.json)" "ppu_gaps other_rank 20; ppu_gaps queued 10"
    assert_equal "$(jq -r '.findings[0].title' answer.json)" "The GPU idles while the host waits for another GPU"
    simulate two_gpus:second=10
    assert_equal "$(ask '[.findings, [.lanes[].gpu], (.notes | length)]' two_gpus.json)" "[[],[0],1]"
}

@test "with no GPU work, a finding points at one instance" {
    jq '.traceEvents |= map(select(.cat == "user_annotation"))' starved.json >host.json
    assert_equal "$(ask '.findings[] | [.rule, (.end_ns - .start_ns | ms)]' host.json)" '["input_starvation",8]'
}

@test "each fault is found by its own rule alone, at its cost" {
    assert_equal "$(findings tiny.json)" "tiny_kernels launch_bound 4.2 rows"
    assert_equal "$(findings sparse.json)" "ppu_time_util null 15.4"
    assert_equal "$(findings syncing.json)" "needless_syncs synchronization 2.3 check"
    assert_equal "$(findings pageable.json)" "pageable_copies blocking_copy 5"
    assert_equal "$(findings churning.json)" "allocator_churn allocation 2.8"
    assert_equal "$(findings checkpoints.json)" "outlier_steps host_code 9.1 checkpoint"
    assert_equal "$(findings collecting.json)" "ppu_gaps garbage_collection 6 gc"
    assert_equal "$(findings compiling.json)" "ppu_gaps compilation 6 _compile.compile_inner (dynamo_timed)"
    assert_equal "$(findings compiling_unmarked.json)" "outlier_steps compilation 45.5"
    assert_equal "$(findings shared.json)" "ppu_gaps queued 6"
}

@test "a pinned copy is a fault if it is awaited or exposed, and not beside compute" {
    assert_equal "$(findings pinned.json)" "poor_overlap copy 5"
    simulate pinned:waits=1
    assert_equal "$(findings pinned.json)" "pageable_copies blocking_copy 5"
    simulate pinned:stream=8
    assert_equal "$(findings pinned.json)" ""
}

@test "the parts sum to the step, steps meet, and the critical path is whole" {
    local name
    for name in starved running_ahead unmarked syncing pinned two_streams no_steps; do
        assert_equal "$name $(ask "$BROKEN_SUMS" $name.json)" "$name []"
    done
}

@test "the critical path takes the longer branch" {
    assert_equal "$(ask '[.critical_path.segments[] | select(.duration_ns > 1e5) | "\(.on) \(.range) \(.duration_ns | ms)"]' two_streams.json)" \
        '["host prepare 2","gpu long 9","gpu join 1"]'
    assert_equal "$(ask '.critical_path | [.step, (.duration_ns | ms)]' --path-step 107 checkpoints.json)" "[107,120]"
    run -1 asys analyze --path-step 7 checkpoints.json
    assert_output --partial "numbered 7"
}

@test "--warm-up and --filter-time choose the steps, and a finding's time can be given back" {
    assert_equal "$(findings --warm-up 8 checkpoints.json)" ""
    assert_equal "$(ask '.lanes[0].steady_steps' --warm-up 0 healthy.json)" 12
    run -0 asys analyze --warm-up 12 healthy.json
    assert_output --partial "would leave no step"
    assert_equal "$(ask '[.lanes[0].steps[].number]' --filter-time 100ms/175ms healthy.json)" "[101,102,103]"
    local worst
    worst=$(asys analyze checkpoints.json | grep -Eo '[0-9.]+s/[0-9.]+s')
    assert_equal "$(ask '.lanes[0].mean.compute_ns | ms' --filter-time "$worst" checkpoints.json)" 20
}

@test "ppu_gaps and ppu_time_util list what the vendor's do" {
    run -0 asys analyze --rule ppu_gaps -f csv no_steps.json
    assert_output $'Row#,Duration (ns),Start (ns),PID,Device ID,\n1,600005000,10005000,100,0,'
    assert_equal "$(asys analyze -r gpu_gaps:gap=29.5 -f tsv no_steps.json | cut -f1 | xargs)" "Duration (ns) 600005000 30005000"
    assert_equal "$(asys analyze -r ppu_gaps:gap=0:rows=1 -f tsv no_steps.json | wc -l)" 2
    run -0 asys analyze -r ppu_time_util:chunks=9:threshold=30 -f csv no_steps.json
    assert_output $'Row#,In-Use (%),Duration (ns),Start (ns),PID,Device ID,\n1,1.7,600006666,5000,100,0,'
    run -0 asys analyze -r ppu_gaps starved.json
    assert_output --partial "The longest gap lasts 8.01 ms"
    refute_output --partial input_starvation
}

@test "a straggler is found with its cause, whatever the ranks' clocks" {
    simulate ranks
    assert_equal "$(findings ranks?.json)" ""
    simulate ranks:late=2
    assert_equal "$(findings ranks?.json)" "stragglers data_loading 5 data; input_starvation data_loading 5 data"
    assert_equal "$(ask '[.findings[].rank, .lanes[.critical_path.lane].rank]' ranks?.json)" "[2,2,2]"
    asys merge -q -o job ranks?.json
    assert_equal "$(ask '[.findings[] | .rule, .rank, (.time_per_step_ns | ms)]' job.asysrep)" \
        '["stragglers",2,5,"input_starvation",2,5]'
    simulate ranks:late=2:slow=1
    assert_equal "$(ask '[.findings[] | select(.rule == "stragglers") | .rank, .cause]' ranks?.json)" \
        '[2,"data_loading",1,"compute"]'
    simulate ranks:slow=1
    assert_equal "$(ask '[.findings[] | .rule, .cause, .rank, (.time_per_step_ns | ms)]' ranks3.json ranks[012].json)" \
        '["stragglers","compute",1,4.2]'
    assert_equal "$(ask '[.lanes[].rank]' --rank 3 ranks?.json)" "[3]"
    run -1 asys analyze --rank 4 ranks?.json
}

@test "a straggler is found from kernels alone, and among ranks that do not communicate" {
    simulate ranks:slow=1 replicas
    local file
    for file in ranks?.json; do
        jq '.traceEvents |= map(select(.cat == "kernel"))' "$file" >"bare_$file"
    done
    assert_equal "$(ask '[.findings[] | .rule, .rank, (.time_per_step_ns | ms)]' bare_*)" '["stragglers",1,4.2]'
    assert_equal "$(findings replicas?.json)" "stragglers compute 4.2"
    assert_equal "$(findings replicas[02].json)" ""
}

# without_steps FIRST AFTER_LAST FILE takes steps out of a trace.
without_steps() {
    jq --arg first "ProfilerStep#$1" --arg after "ProfilerStep#$2" '
        def start($name): first(.traceEvents[] | select(.name == $name) | .ts);
        start($first) as $from | start($after) as $to
        | .traceEvents |= map(select(.ts < $from or .ts >= $to))' "$3" >part.json
    mv part.json "$3"
}

@test "steps that one rank's trace lacks invent nothing, and do not thin out a straggler" {
    local expected="stragglers data_loading 5 data; input_starvation data_loading 5 data"
    simulate ranks:late=1
    without_steps 0 8 ranks1.json
    assert_equal "$(findings ranks?.json)" "$expected"
    simulate ranks:late=1
    without_steps 0 8 ranks0.json
    assert_equal "$(findings ranks[01].json)" "$expected"
    simulate ranks
    without_steps 4 7 ranks0.json
    assert_equal "$(findings ranks?.json)" ""
}

@test "a straggler with no rank is named by its file, and a rank in two files is noted" {
    simulate ranks:late=1
    mkdir job
    jq 'del(.distributedInfo)' ranks0.json >job/a.json
    jq 'del(.distributedInfo)' ranks1.json >job/b.json
    assert_equal "$(ask '.findings[0].title' job/?.json)" "The other ranks wait for b.json, pid 100"
    asys merge -q -o job job/?.json
    assert_equal "$(ask '.findings[0].title' job.asysrep)" "The other ranks wait for b.json, pid 100"
    run -0 asys analyze ranks0.json ranks0.json
    assert_output --partial "a rank is in more than one file"
}

@test "exposed communication is a finding, less the wait for a late rank" {
    simulate ranks:transfer=6000:late=2
    assert_equal "$(ask '[.findings[] | select(.rule == "poor_overlap") | .time_per_step_ns | ms]' ranks?.json)" "[6]"
    simulate ranks:transfer=6000:overlaps=1
    assert_equal "$(ask '[.findings, (.lanes[0].mean.all_communication_ns | ms)]' ranks?.json)" "[[],6]"
}

@test "the rank that never entered a collective is named, with its last range" {
    simulate ranks:skips=3
    assert_equal "$(ask '.findings[0] | [.rule, .rank, .range]' ranks?.json)" '["missing_collective",3,"save"]'
    asys import -q ranks?.json
    # As a killed run has it: the others' last kernel never finished.
    local report
    for report in ranks[012].asysrep; do
        sqlite3 "$report" "
            INSERT INTO asight_unfinished SELECT globalPid, correlationId, demangledName, 0, 7
            FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE end - start > 1e9;
            DELETE FROM asight_kernels WHERE duration > 1e9"
    done
    assert_equal "$(ask '[.lanes[0].collectives[-1].unfinished, (.findings[0] | .rule, .rank)]' ranks?.asysrep)" \
        '[true,"missing_collective",3]'
    assert_equal "$(ask '.findings[0].title' ranks[01].asysrep)" "A collective never finished"
    # A job that is merely stopped has waited for no time.
    sqlite3 ranks0.asysrep "
        DELETE FROM asight_calls WHERE duration > 1e9; DELETE FROM asight_ranges WHERE duration > 1e9;
        UPDATE asight_meta SET value = 245000000 WHERE name = 'duration_ns'"
    assert_equal "$(findings ranks[03].asysrep)" ""
}

@test "a long last collective is no hang for a rank whose trace only lacks steps" {
    simulate ranks:last_wait=500000
    without_steps 0 4 ranks3.json
    assert_equal "$(ask '[.findings[].rule] | index("missing_collective")' ranks?.json)" null
}

@test "a low clock is throttling only while a limit holds it down" {
    asys import -q healthy.json
    sqlite3 healthy.asysrep "
        INSERT INTO asight_metrics VALUES (1, '', 'gpu', 'device-0', 'sm_clock', 'MHz'),
            (2, '', 'gpu', 'device-0', 'throttle_thermal', '%');
        INSERT INTO asight_metric_samples VALUES (1, 0, 1000, 2000), (1, 1000, 1e9, 1500), (2, 0, 1e9, 0)"
    assert_equal "$(ask '[.findings[], (.unchecked[] | select(.rule == "throttling"))]' healthy.asysrep)" "[]"
    sqlite3 healthy.asysrep "UPDATE asight_metric_samples SET value = 100 WHERE metricId = 2"
    assert_equal "$(findings healthy.asysrep)" "throttling null 5"
}

@test "samples name the cause of a gap and give its stack" {
    asys import -q unmarked.json
    sqlite3 unmarked.asysrep "
        INSERT INTO StringIds VALUES (900, 'main'), (901, 'train.py'), (902, 'compile_inner'),
            (903, '/venv/site-packages/torch/_dynamo/convert_frame.py');
        INSERT INTO asight_frames VALUES (1, 1, 900, NULL, NULL, 901, 12, 1), (2, 1, 902, NULL, NULL, 903, 7, 1);
        INSERT INTO asight_stacks VALUES (1, NULL, 1), (2, 1, 2);
        INSERT INTO asight_python_samples SELECT t.id, value, 100000 + value, 2000000, 2, 1
        FROM asight_tracks t, generate_series(0, 400000000, 2000000) WHERE tid = 100"
    assert_equal "$(ask '.findings[] | [.cause, .stack]' unmarked.asysrep)" \
        '["compilation",["compile_inner (convert_frame.py:7)","main (train.py:12)"]]'
}

@test "the time between two recording windows is no step's" {
    asys import -q checkpoints.json
    sqlite3 checkpoints.asysrep "DELETE FROM asight_windows; INSERT INTO asight_windows VALUES (1, 0, 240e6), (2, 320e6, NULL)"
    assert_equal "$(ask '[.findings, .lanes[0].steady_steps]' checkpoints.asysrep)" "[[],10]"
    sqlite3 checkpoints.asysrep "INSERT INTO asight_meta VALUES ('kept_since_ns', 120000000)"
    assert_equal "$(ask '.lanes[0].steady_steps' checkpoints.asysrep)" 9
}

@test "a rule that lacks data names the option" {
    assert_equal "$(ask '[.unchecked[].rule]' healthy.json)" '["input_starvation","throttling","stragglers","missing_collective"]'
    run -0 asys analyze healthy.json
    assert_output --partial -- "--ppu-metrics-device all"
    assert_output --partial -- "--pytorch"
    echo '[]' >empty.json
    run -0 asys analyze empty.json
    assert_output --partial "nothing to analyse"
}

@test "the page stands alone, and names stay text in every format" {
    run -0 asys analyze -o page.html logging.json
    xmllint --noout page.html
    assert_equal "$(xmllint --xpath 'count(//svg)' page.html) $(xmllint --xpath 'count(//b[. = "log"])' page.html)" "3 0"
    run -0 xmllint --xpath 'string(//section)' page.html
    assert_output --partial '<b>log</b> "a"'
    run -1 grep -E 'src=|href=|url\(|<script' page.html
    assert_equal "$(ask '.findings[0].range' logging.json)" $'<b>log</b> "a"\n\e[31m'
    run -0 asys analyze logging.json
    refute_output --partial $'\e'
}

@test "mistakes are refused by name, and nothing is overwritten" {
    run -2 asys analyze
    run -2 asys analyze -r ppu_gap healthy.json
    assert_output --partial "unknown rule 'ppu_gap'"
    run -2 asys analyze -r ppu_gaps:gap=long healthy.json
    run -2 asys analyze -r ppu_time_util:chunks=0 healthy.json
    run -2 asys analyze -r stragglers:gap=1 healthy.json
    run -2 asys analyze -f csv healthy.json
    run -2 asys analyze --filter-nvtx step healthy.json
    run -1 asys analyze healthy.json missing.json
    run -1 asys analyze -o starved.json healthy.json
    run -1 asys analyze --force-overwrite=true -o healthy.json healthy.json
    cmp starved.json "$BATS_FILE_TMPDIR/starved.json"
    cmp healthy.json "$BATS_FILE_TMPDIR/healthy.json"
    run -1 asys analyze -o /dev/full healthy.json
    assert_output --partial "No space left"
}

@test "ResNet with no workers starves, and with four does not" {
    require_test_data
    local traces=$ASIGHT_TEST_DATA/traces
    local figures='[.findings[0].rule == "input_starvation", (.lanes[0].mean | .loader_ns, .idle_causes.data_loading | ms)]'
    assert_equal "$(ask "$figures" "$traces/resnet50_workers_0.json.gz")" "[true,69.3,58.7]"
    assert_equal "$(ask "$figures" "$traces/resnet50_workers_4.json.gz")" "[false,1.4,1.2]"
    run -1 grep input_starvation answer.json
}

@test "every recorded trace sums up, and the healthy ones have no findings" {
    require_test_data
    local file
    while read -r file _; do
        assert_equal "$file $(ask "$BROKEN_SUMS" "$ASIGHT_TEST_DATA/traces/$file")" "$file []"
        [[ $file != @(ddp|qwen|vllm)* ]] || assert_equal "$(jq -c .findings answer.json)" "[]"
    done < <(tail -n +2 "$ASIGHT_TEST_DATA/traces/index.tsv")
}
