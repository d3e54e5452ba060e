#!/usr/bin/env bats
# ppu-gdb's breakpoints, focus, steps and variables.
# shellcheck disable=SC2016 # The dollar signs are GDB's.

load helpers
load gdb_helpers

@test "one thread is followed through a branch, a barrier and calls, and on into the host" {
    debug basics 'break basics' run next next next 'print x' 'ppu thread 33' \
        "until $(line store)" 'print i' next next 'print other' 'info ppu threads' "advance $(line call)" \
        'info locals' step bt finish next step 'break factorial if n == 1' continue 'up 2' \
        'print n' delete finish "tbreak $(line end)" continue next next continue
    assert_in_order 'built-in device' "$(source_line first)" "$(focus 0 0)" "$(source_line even)" \
        '= 7$' "$(focus 0 33)" "$(source_line store)" '= 33$' "$(source_line barrier)" \
        "$(source_line after_barrier)" '= <optimized out>' \
        '^\* \(0,0,0\) +\(0,0,0\) +\(0,0,0\) +\(63,0,0\) +64 +running .*cases.cu:' \
        '^  \(1,0,0\) +\(0,0,0\) +\(3,0,0\) +\(63,0,0\) +192 +not started' "$(source_line call)" \
        '^shifted \(point=\.\.\., by=1\)' '^#1 .* in basics \(out=0x.*, turns=3\)' \
        "^#[0-9] .* in main .*$(at launch)" \
        '^Value returned .* = \{tag = 5, weights = \{1, 3\}\}' '^factorial \(n=4\)' \
        'factorial \(n=1\)' '= 3$' '^Value returned .* = 6$' "$(source_line end)" \
        'Thread .* of block \(0,0,0\) has exited' 'main \(argc=2' 'cudaSuccess: 60 60'
    assert_line 'local = {33, 10, 18}'
    assert_line 'pair = {x = 33, y = 0.5}'
    assert_line 'half = 1.5'
    assert_line 'brain = -2.25'
}

@test "any thread can have the focus, and bad coordinates are refused" {
    debug basics "break $(at store)" run 'cuda block 3 thread (37,0,0)' 'print i' 'ppu block thread' \
        'ppu warp 0 lane 2' 'ppu print i + x' 'ppu register %r1' 'info cuda blocks' 'info ppu warps' \
        'info ppu lanes' 'info ppu kernels' 'info ppu devices' 'info ppu launch' 'ppu thread 64' \
        'ppu block 1 2' 'ppu kernel 4' 'ppu sm 0' 'ppu register %r9999' \
        'python import ppu; ppu.set_focus(block=1, lane=4); print(ppu.focus())' \
        'python print(sum(int(value) for value in ppu.lanes("i").values()))' \
        'ppu block 3 thread 50' "break $(at local)" continue 'print i' \
        "break $(at result) if blockIdx.x == 2" continue 'ppu block 0' continue
    assert_in_order "$(focus 3 37)" '= 229$' '^block \(3,0,0\), thread \(37,0,0\)$' "$(focus 3 2)" \
        '^  1 +203$' '^\* 2 +212$' '^  31 +233$' '^\* 2 +194$' '^  \(1,0,0\) +\(2,0,0\) +2 +not started' \
        '^\* 0 +0xffffffff +0x00000000 +\(3,0,0\)' '^\* 2 +\(2,0,0\) +running' \
        '^\* 0 +0 +1 +stopped +\(4,1,1\) +\(64,1,1\) +basics\(int\*, Point, int\)' '^\* 0 +built-in' \
        "in main at .*$(at launch)" 'There is no thread \(64,0,0\)' '`2` is none of' 'Only kernel 0' \
        'no SMs' 'no register %r9999' 'block=\(1, 0, 0\), thread=\(4, 0, 0\)' '^2544$' '= 242$' "$(focus 2 0)" \
        'Block \(0,0,0\) has exited' 'cudaSuccess: 60 60, total 15360'
}

@test "a breakpoint stops once in a launch, or in multi-trigger mode for each warp" {
    debug twice 'set ppu break_on_launch application' "break $(at loop)" run continue \
        'set ppu break_on_launch none' continue 'print point.tag' delete "break $(at result)" \
        'set cuda breakpoint_trigger multi' continue continue continue continue continue
    assert_in_order 'has been launched' "$(source_line first)" "$(source_line loop)" \
        "$(source_line loop)" 'kernel 1, grid 2' '= 1$' "$(source_line result)" "$(focus 0 32)" \
        "$(focus 1 0)" "$(focus 1 32)" 'exited normally'
}

@test "the device's verdict on a condition is GDB's" {
    debug basics 'tbreak basics' run "set \$line = $(line recurse)" "set \$end = $(line end)" \
        "source $ROOT/tests/gdb/check_conditions.py"
    assert_line 'CONDITIONS: 14 agree'
}

@test "each variable is what the kernel stores, or is unavailable, even after set var" {
    debug "$BUILD/tests/gdb/random" 'set $pokes = 1' "source $ROOT/tests/gdb/check_values.py"
    assert_line --regexp '^VALUES: [0-9]{3,} compared, [0-9]{1,2} unavailable, 0 wrong$'
}

@test "set var reaches parameters, registers and every kind of memory" {
    debug basics 'break basics' run 'set var turns = 1' 'set var point.tag = 100' \
        "advance $(line result)" 'set var local[1] += 1000' 'set var counter = 0' \
        'set var other = 20000' 'set var tile[3] = 8' 'output tile[3]' 'set var scales[1] = 4' \
        'x/2fw scales' 'ptype point' 'print $ppu_reg("%r1")' 'display other' 'print factorial(2)' \
        stepi 'stepi 2' 'ppu ptx 1' reverse-next continue
    assert_in_order '^80x.*0\.5[[:space:]]+4$' '^type = struct Point' 'float weights\[2\];' '= 0$' \
        'cannot be called' '^1: other = 20000' '^=> 0x.*;$' 'changed by hand' 'cudaSuccess: 21133 57'
}

@test "C++ names are found, a device variable is right on the host, and no stale value is shown" {
    debug names "break $(at switch)" run 'print tied' next "advance $(line named)" 'info locals' \
        'print shapes::sides' 'print square.kind == shapes::Kind::Square' return up 'ppu thread 1' \
        'frame' "break $(at pack)" continue 'frame function main' finish "break $(at copy)" continue \
        'print shapes::sides'
    assert_in_order '= 8$' "$(source_line fallen_into)" '^square = \{<Shape> = \{kind = shapes::Kind::Square' \
        '^cursor = <optimized out>' '^bumped = <optimized out>' '= \{6, 7\}' '= true' \
        'does not work in a kernel' 'There is no thread' '^#1 ' 'term#0=10, term#1=30' \
        'does not work in the launch' '= \{6, 41\}'
}

@test "in a host frame, a device variable is right, or is said to be unavailable" {
    debug "$CASES globals $BUILD/tests/gdb/libplugin.so" "break $(at copy)" run 'print unnamed' \
        'print managed' 'print (*managed) + 1' 'print large[0]@8' 'print large[5]' 'print twin' continue
    assert_line --regexp '^warning: .*`large` is over 1 MiB.*kernel.s frame'
    assert_line --regexp '^warning: .*`twin` shares its name.*kernel.s frame'
    assert_line --regexp '^warning: .*`managed` as `\(\*managed\)`'
    assert_in_order '= 12$' '= 14$' '= 15$' '= <unavailable: print `large`' \
        '= <unavailable: print `large`' '= <unavailable: print `twin`' 'exited normally'
}

@test "a source that is newer than the program does not vouch for a dead variable" {
    cp "$CASES" fresh
    debug './fresh basics' "break $(at result)" run 'print x'
    assert_line '$1 = 18'
    touch -r "$ROOT/tests/gdb/cases.cu" -d '-1 second' fresh
    debug './fresh basics' "break $(at result)" run 'print x' 'print other'
    assert_in_order '= <optimized out>$' '= 10$'
}

@test "with only -lineinfo, a header's template has lines and inlined frames" {
    debug "$BUILD/tests/gdb/cases.lineinfo templates" 'break tiles::reduce<int, 3>' run \
        "break $(at scaled library.h)" continue bt finish continue
    assert_in_order 'kernel 1, grid 2' "$(source_line scaled library.h)" \
        "^#0 +tiles::scaled<int> .*$(at scaled library.h)" \
        "^#1 +(0x.* in )?tiles::total<int, 3> .*$(at total library.h)" \
        "^#2 +(0x.* in )?tiles::reduce<int, 3> .*$(at reduce library.h)" ' in main ' 'exited normally'
}

@test "a kernel in a library that is loaded later stops in each run, and the user's files still work" {
    printf '%s\n' 'define hook-next' 'echo own hook\n' end 'python' 'class Tagged:' \
        '    def to_string(self): return "a point"' \
        'gdb.pretty_printers.append(lambda value: Tagged() if value.type.name == "uint3" else None)' \
        end >.gdbinit
    echo 'set breakpoint pending on' >.ppu-gdbinit
    debug "$CASES plugin $BUILD/tests/gdb/libplugin.so" "break $(at plugged plugin.cu) if threadIdx.x == 6" \
        run 'print threadIdx' next continue 'list' run 'print base'
    assert_in_order "$(focus 0 6)" '= a point$' '^own hook$' 'cudaSuccess: 40 41' "$(focus 0 6)" '= 40$'
}

@test "a kernel that waits for the host, or for a later block, can be stepped" {
    debug relay "break $(at relayed)" run 'info ppu blocks' next 'ppu block 0' continue
    assert_in_order "$(focus 1 0)" '^\* \(0,0,0\) +\(1,0,0\) +2 +running' "$(focus 0 0)" 'cudaSuccess'
}

@test "host debugging goes on when the device cannot run the program" {
    strip -x -o stripped "$CASES"
    debug ./stripped 'break exit' run bt continue
    assert_in_order 'cudart shared' '^#0 .*exit' 'The run failed'
}

@test "the remedy for a program with no PTX names no back end that ppu-gdb lacks" {
    debug "$BUILD/tests/reach/without_ptx sum" run
    assert_output --regexp 'has no PTX.*code=compute_90.*or run it on a GPU'
    refute_output --partial 'back end'
}

@test "bad options and a missing GDB are explained, and no working folder stays" {
    export TMPDIR=$PWD
    run -2 ppu-gdb --backend gpu "$CASES"
    assert_output --partial 'use cuda-gdb'
    run -127 ppu-gdb --gdb ./absent "$CASES"
    assert_output --partial 'Install GDB'
    run -0 ppu-gdb --devices 2 --arch=8.0 -q -nx -batch -ex 'info ppu devices'
    assert_line --regexp '^  1 +built-in device +8\.0'
    run -0 ls
    refute_output --partial asight-gdb
}
