#!/usr/bin/env bats
# ppu-gdb's exceptions, checkers, watchpoints, reverse execution and core dumps.

load helpers
load gdb_helpers

@test "a fault stops on its thread and instruction, with locals, and can be gone back from" {
    debug overrun run 'info locals' 'ppu ptx 0' 'info ppu exceptions' 'ppu block 2' reverse-next \
        reverse-next 'print index' continue continue 'set args assert' run 'print doubled' continue \
        'set args deadlock' run 'info ppu warps' continue
    assert_in_order '^Device exception: invalid __global__ write' "$(source_line overrun)" \
        "$(focus 1 37)" '^offset = 1073741824' '^=> .*st\.u32' '^\* kernel 0.*lane 5' 'cannot now' \
        "$(source_line offset)" '= 74$' '^Device exception' 'cudaErrorIllegalAddress' \
        'an assertion failed' "$(source_line assert)" "$(focus 0 40)" '= 80$' cudaErrorAssert \
        'Device exception: deadlock' "$(source_line deadlock)" 'at barrier 2' 'at barrier 1' \
        'The run failed: deadlock'
}

@test "the checkers stop at what they find" {
    debug slight 'set ppu memcheck on' run 'print offset' continue 'set args bad_free' run \
        continue 'set ppu racecheck on' 'set args race' run continue 'set ppu break_on_nan on' \
        'set args nan' run 'print gap'
    assert_in_order '^Error found: Invalid __global__ write' "$(focus 1 37)" '= 256$' \
        'exited normally' 'Invalid free' '^(0x.* in )?main ' '^Error found: Race' \
        "Read access: .*$(at race)" 'exited normally' '^Error found: NaN' "$(source_line nan)" \
        "$(focus 0 9)" '= 0$'
}

@test "a watchpoint names the writer, forwards and backwards, and a replay prints nothing twice" {
    debug scatter 'tbreak scatter' run 'watch out[5]' continue 'delete' \
        "tbreak $(at scattered) if i == 127" continue 'print counter' 'watch -l out[5]' \
        reverse-continue 'print slot' 'print counter' reverse-continue reverse-continue 'print counter' \
        delete 'watch counter if blockIdx.x == 1' continue 'watch threadIdx.x + 1' delete continue
    assert_in_order '^Device watchpoint 2: out\[5\]' '^Old value = 0' '^New value = 105' \
        "^Written by thread \\(5,0,0\\) in block \\(0,0,0\\) at .*$(at scatter)" "$(focus 1 63)" \
        '= 131$' '^Old value = 170' '^New value = 105' '^Written by thread \(6,0,0\) in block \(1,0,0\)' \
        "$(source_line scatter)" '= 5$' '= 67$' '^New value = 0' 'start of the launch' '= 3$' \
        '^Old value = 67' '^New value = 99' "$(at atomic), the last of 32 lanes" 'only a place in global or shared' \
        'cudaSuccess: 100 101, total 20951'
    assert_equal "$(grep -c '^block [01]$' <<<"$output")" 2
}

@test "going backwards retraces each step, through barriers, calls and a block that began early" {
    debug basics "break $(at store)" run 'ppu block 2 thread 40' 'watch tile[23]' next next delete \
        next "advance $(line result)" reverse-next reverse-step reverse-finish reverse-next \
        reverse-next "break $(at loop)" reverse-continue 'print j' reverse-continue 'print j' \
        'print tile[23]' reverse-stepi delete continue 'set args timed' "break $(at timed)" run \
        reverse-next
    assert_in_order "$(focus 2 40)" '^New value = 10' 'Written by thread \(23,0,0\) in block \(2,0,0\)' \
        "$(source_line result)" "$(source_line recurse)" '^shifted ' \
        "$(source_line call)" "$(source_line call)" "$(source_line loop)" '= 2$' '= 1$' '= 0$' \
        'cudaSuccess: 60 60, total 15360' 'cannot be replayed: it has read a clock'
}

@test "core dumps, full and lightweight, open without the program" {
    cp "$CASES" program
    UMD_ENABLE_COREDUMP_ON_EXCEPTION=1 UMD_COREDUMP_FILE='full %p' run -0 hgrun ./program overrun
    assert_output --regexp 'wrote the core dump full [0-9]+.*cudaErrorIllegalAddress'
    mv full* full
    CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 CUDA_ENABLE_LIGHTWEIGHT_COREDUMP=1 run -0 hgrun ./program assert
    run -66 hggc-memcheck --generate-coredump yes --coredump-name found ./program slight
    UMD_ENABLE_COREDUMP_ON_EXCEPTION=1 UMD_COREDUMP_FILE=absent/core run -0 hgrun ./program overrun
    assert_output --partial 'cannot write the core dump absent/core: No such file'
    rm program
    head -c 50000 full >short
    { head -c 8 full && printf '\2' && tail -c +10 full; } >newer
    debug /bin/true 'target ppucore full' 'info locals' 'print *out@4' 'ppu thread 40' 'print index' \
        'info ppu launch' next "target ppucore $(echo core_*.ppucore)" 'print doubled' \
        'print counter' 'target ppucore found' 'print offset' 'target ppucore short' \
        'target ppucore newer' 'target ppucore /bin/true'
    assert_in_order 'invalid __global__ write' "$(focus 1 37)" "$(source_line overrun)" '^index = 74' \
        '= \{0, 0, 2, 0\}' '= 80$' '/program\+0x' 'nothing can run' 'is lightweight' \
        "$(source_line assert)" '= 80$' 'Cannot access memory' 'is out of bounds' '= 256$' \
        'has been cut short' 'it has version 2' 'it is an ELF file'
}

@test "a core dump of version 1 still opens" {
    debug /bin/true "target ppucore $ROOT/tests/fuzz/core_dump/version_1" bt 'print tile[1]' \
        'print *out@2' 'ppu lane 0' 'up' 'print i'
    assert_in_order '^#0 .*put .*at=1073741824' '^#1 .* in faulty' '= 11$' '= \{10, 11\}' '= 0$'
}
