#!/usr/bin/env bats
# The asight Python package, as installed from its wheel.

load helpers
load ../fixtures/reports

setup_file() {
    # Or each process of a cluster would compile Dask anew.
    unset PYTHONDONTWRITEBYTECODE
    export PYTHON=$BUILD/python/bin/python SITE=$BATS_FILE_TMPDIR/site
    pip_offline wheel --wheel-dir "$BATS_FILE_TMPDIR" "$ROOT"
    pip_offline install --target "$SITE" "$BATS_FILE_TMPDIR"/asight-*.whl
    export PATH=$SITE/bin:$PATH PYTHONPATH=$SITE:$ROOT/tests/package:$ROOT/bench
}

pip_offline() {
    "$PYTHON" -m pip "$1" --quiet --disable-pip-version-check --no-index --no-deps --no-build-isolation "${@:2}"
}

# tests/package/sitecustomize.py writes this file.
teardown() {
    [[ ! ${cluster-} ]] || kill -KILL "${cluster[@]}" 2>/dev/null || true
    [[ ! -e addresses ]] || fail "$(cat addresses)"
}

@test "the package is typed, has the product's version, and installs from a git URL too" {
    assert [ -e "$SITE/asight/py.typed" ]
    assert_equal "$(asight --version)" "asight $(asys --version | cut -d' ' -f3)"
    git -C "$ROOT" cat-file -e HEAD:python 2>/dev/null || skip "this is not a git checkout"
    pip_offline install --target from_git "git+file://$ROOT"
    assert [ -e from_git/asight/fleet/cluster.py ]
}

@test "frames, Parquet, Perfetto's definitions and the comparison of ranks" {
    make_report run.asysrep training twin graph every_table
    cp "$ROOT/tests/fixtures/torch_trace.json" trace.json
    "$PYTHON" "$ROOT/tests/package/check.py"
    run -0 asight parquet trace.json
    assert [ -s trace.parquet/kernels.parquet ]
}

@test "on a local cluster a damaged rank is listed, and a worker's death loses nothing" {
    python3 "$ROOT/bench/ranks.py" job --ranks 8 --straggler 5
    echo '{"traceEvents": [nonsense' >job/rank3.json
    cat >asys-that-kills <<'EOF'
#!/bin/bash
[[ $* != *rank5* ]] || ! mkdir "$BATS_TEST_TMPDIR/killed" 2>/dev/null || { kill -KILL $PPID; exit; }
exec asys "$@"
EOF
    chmod +x asys-that-kills
    ASIGHT_ASYS=$PWD/asys-that-kills run -0 asight fleet --workers 2 job
    assert [ -d killed ]
    assert_line --regexp '^Job +7 ranks on 1 host'
    assert_line --regexp '^Stragglers +Rank 5 on node0 keeps the others waiting [23]\.[0-9]+ ms a step'
    assert_line --regexp '^Damaged .*rank3.json'
    assert_line --regexp '^Missing .* rank 3\.'
}

@test "on the user's scheduler each host reads its own disk" {
    python3 "$ROOT/bench/ranks.py" job --slow-gpu 2
    local host dask=("$PYTHON" -m dask) private=(--no-dashboard --dashboard-address 127.0.0.1:0)
    export DASK_TEMPORARY_DIRECTORY=$PWD
    "${dask[@]}" scheduler --host 127.0.0.1 --port 0 "${private[@]}" --scheduler-file scheduler.json &>>log 3>&- &
    cluster=($!)
    # The same path, which is another folder for each, holds files of the same names.
    for host in 1 2; do
        mkdir -p host$host/job
        mv job/rank$((2 * host - 2)).json host$host/job/a.json
        mv job/rank$((2 * host - 1)).json host$host/job/b.json
        (cd host$host && exec "${dask[@]}" worker --host 127.0.0.$host --no-nanny --nthreads 1 "${private[@]}" \
            --scheduler-file ../scheduler.json) &>>log 3>&- &
        cluster+=($!)
    done
    # shellcheck disable=SC2016
    timeout 60 bash -c 'until (($(grep -c "Registered to" log) == 2)); do sleep 0.1; done'
    run -0 --separate-stderr asight fleet -f json --scheduler "$(jq -r .address scheduler.json)" /proc/self/cwd/job
    assert_equal "$(jq -c '[[.ranks[].rank], [.slow_gpus[].rank], .damaged]' <<<"$output")" "[[0,1,2,3],[2],[]]"
}
