#!/usr/bin/env bats
# ppu-gdb over GDB/MI, as an editor drives it, and on a terminal.

load helpers
load gdb_helpers

converse() {
    TMPDIR=$PWD run python3 "$ROOT/tests/gdb/converse.py" ppu-gdb -q -nx "$@"
    assert_success
    refute_output --regexp 'Traceback|Python Exception|internal-error'
}

@test "an editor gets stops, frames and locals, also at a fault" {
    converse --interpreter=mi --args "$CASES" overrun <<END
> -break-insert -f -c "threadIdx.x == 3" $ROOT/tests/gdb/$(at offset)
? \^done,bkpt=
> -exec-run
? \*stopped,reason="breakpoint-hit".*func="overrun".*line="$(line offset)"
> -exec-next
? \*stopped,reason="end-stepping-range".*line="$(line overrun)"
> -stack-list-variables --all-values
? name="offset",value="6"
> -exec-step-instruction
? \*stopped,reason="end-stepping-range".*line="$(line overrun)"
> -exec-next --reverse
? \*stopped.*line="$(line overrun)"
> -break-delete 1
> -var-create watched * out[6]
? \^done,name="watched".*value="0"
> -break-watch out[6]
? \^done,wpt=
> -exec-continue
? Written by thread \(3,0,0\)
? \*stopped,reason="breakpoint-hit".*func="overrun"
> -var-update --all-values watched
? name="watched",value="6"
> -exec-continue
? Device exception: invalid
? \*stopped,reason="signal-received".*func="overrun".*line="$(line overrun)"
> -stack-list-locals --all-values
? name="index",value="74"
> -stack-list-frames
? func="overrun".*func="main"
> -interpreter-exec console "ppu thread 40"
? \^done
> -data-evaluate-expression index
? value="80"
END
}

@test "an editor's pause button stops a kernel that hangs" {
    converse --interpreter=mi --args "$CASES" hang <<END
> -gdb-set mi-async on
> -break-insert -t -f hang
> -exec-run
? \*stopped.*func="hang"
> -exec-continue
? \^running
~
> -exec-interrupt
? The kernel was interrupted
? \*stopped.*func="hang"
> -stack-list-variables --all-values
? name="stride",arg="1",value="0"
END
}

@test "Ctrl-C stops a kernel that hangs, and the TUI lists its source and PTX" {
    local ptx='? (add|mov|setp|bra)\.'
    # GDB 12 lets no extension list instructions.
    "${ASIGHT_GDB:-gdb}" -nx -batch -ex 'python import gdb.disassembler' 2>/dev/null || ptx='? call'
    converse --args "$CASES" hang <<END
> tbreak hang
> run
? Switching focus
> continue
? Continuing
^C
? The kernel was interrupted
? hang \(out=
> layout split
$ptx
> tui disable
> print turns > 0
? = true
> set var stride = 5
> ppu print stride
? 0 +5
? 31 +0
> kill
> y
? killed
END
}

@test "the VS Code configuration runs ppu-gdb" {
    run -0 jq -r '.configurations[0] | .type, .MIMode, .miDebuggerPath' "$ROOT/examples/debugging/launch.json"
    assert_output $'cppdbg\ngdb\nppu-gdb'
}
