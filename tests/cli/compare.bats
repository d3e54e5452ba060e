#!/usr/bin/env bats
# asys compare.

load helpers
load analyze_helpers

# make_run NAME SCENARIO
make_run() {
    simulate "$2" && mv "${2%%:*}.json" "$1"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_run base.json healthy
    make_run slow_gemm.json healthy:gemm=1300
    make_run noisy1.json healthy:jitter=12000:seed=1
    make_run noisy2.json healthy:jitter=12000:seed=2
    simulate starved checkpoints no_steps
}

setup() {
    enter_test_folder
    cp "$BATS_FILE_TMPDIR"/*.json .
}

compared() {
    asys compare -q -f json "${@:2}" | jq --compact-output "def ms: . / 1e5 | round / 10; $1"
}

@test "a change is explained by its use, range and kernel" {
    assert_equal "$(compared '[.verdict, .cause, (.step, .ranges[0], .kernels[0] | .name, (.change_ns | ms))]' base.json slow_gemm.json)" \
        '["slower","compute","step",2.1,"forward",2.1,"gemm",2.1]'
    assert_equal "$(compared '[.verdict, .cause, .ranges[0].name, (.ranges[0].idle_change_ns | ms), .mended_findings]' starved.json base.json)" \
        '["faster","data_loading","data",-8,["input_starvation"]]'
    run -0 asys compare base.json slow_gemm.json
    assert_line --regexp '^Slower +The median step changed by \+2.10 ms \(\+10.5%\)'
    assert_line --regexp '^  gemm +7.00 ms +9.10 ms +\+2.10 ms'
}

@test "the changes of the uses, and of the ranges, sum to that of the mean" {
    assert_equal "$(compared '[.mean.change_ns, ([.uses[].change_ns] | add), ([.ranges[].change_ns] | add) | ms] | unique' slow_gemm.json starved.json)" "[5.9]"
}

@test "noise is not a change, though it passes the threshold" {
    assert_equal "$(compared '[.verdict, (.step.change_ns / .step.old_ns | fabs > 0.02)]' noisy1.json noisy2.json)" '["within_noise",true]'
    run -0 asys compare --fail-if 'step>+1%,step<-1%' noisy1.json noisy2.json
    assert_output --partial "but the noise is"
    assert_equal "$(compared .verdict --noise 15 base.json slow_gemm.json)" '"within_noise"'
}

@test "warm-up is left out, unless it is asked for" {
    assert_equal "$(compared '.mean.old_ns | ms' base.json base.json)" 20
    assert_equal "$(compared '.mean.old_ns | ms' --warm-up 0 base.json base.json)" 27.5
}

@test "--fail-if gates on shares, times, levels, ranges and kernels" {
    local condition
    for condition in 'step>+10%' 'mean>10%' 'compute>+2ms' 'step>22ms' 'range:for*>+25%' 'kernel:gemm>+2000us'; do
        run -3 asys compare --fail-if "$condition" base.json slow_gemm.json
        assert_output --partial "failed '$condition'"
    done
    run -0 asys compare --fail-if 'step>+11%,idle>+0,step>23ms,step<-1%' --fail-if 'range:backward>+1%' base.json slow_gemm.json
    run -0 asys compare --fail-if 'step>+1%' slow_gemm.json base.json
    run -3 asys compare --fail-if 'data_loading>+5ms' base.json starved.json
}

@test "a gate that cannot be judged does not pass" {
    run -4 asys compare --fail-if 'kernel:gem>+1%' base.json base.json
    asys import -q base.json
    sqlite3 base.asysrep "UPDATE asight_meta SET value = 'recovered' WHERE name = 'state'"
    run -4 asys compare --fail-if 'step>+1%' base.json base.asysrep
    head -c 20000 base.json >cut.json
    run -4 asys compare --fail-if 'step>+1%' base.json cut.json
    run -1 asys compare base.json no_steps.json
    assert_output --partial "only the old run has steps"
    local condition
    for condition in '' step 'step>5' 'steps>5%' 'step>5%ms' 'step>+5%,'; do
        run -2 asys compare --fail-if "$condition" base.json base.json
    done
    run -2 asys compare base.json
}

@test "two ranks keep time, and differ in their kernels" {
    simulate ranks:slow=1
    assert_equal "$(compared '[.verdict, (.kernels[] | select(.verdict == "slower") | .name)]' --rank 0/1 ranks[01].json)" \
        '["within_noise","gemm"]'
    run -1 asys compare --rank 0 ranks[01].json
}

@test "four workers make ResNet faster by its loading" {
    require_test_data
    assert_equal "$(compared '[.verdict, .cause, .ranges[0].name]' "$ASIGHT_TEST_DATA"/traces/resnet50_workers_{0,4}.json.gz)" \
        '["faster","data_loading","enumerate(DataLoader)"]'
}
