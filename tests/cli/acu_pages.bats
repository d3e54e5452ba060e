#!/usr/bin/env bats
# acu's pages, as text and CSV, and the reports that it opens or refuses.
# shellcheck disable=SC2154 # bats sets $stderr.

load acu_helpers

SECTORS=l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum
LAUNCH_COLUMNS='"ID","Process ID","Process Name","Host Name","Kernel Name","Kernel Mangled Name","Context","Stream","Block Size","Grid Size","Device","CC"'

setup_file() {
    profile_once bad "$FAULTS"
    export BAD=$REPORTS/bad.acurep
}

@test "a report of format version 1 still opens, with its source" {
    run -0 acu -i "$OLD_REPORT" --set full
    assert_line --regexp "^ Shared Load Bank Conflicts +992$"
    assert_line --regexp "^1\. flip: Bank conflicts in shared loads, flip.cu:6 "
    assert_line --partial "| out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];"
    run -0 sqlite3 -readonly "$OLD_REPORT" "SELECT launch, line, value FROM instruction_metrics
        WHERE metric = 'l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum'"
    assert_output $'0|6|992\n1|6|992'
}

@test "details CSV has a row for each launch and metric, all quoted" {
    run -0 acu -i "$OLD_REPORT" --csv
    assert_line --index 0 "$LAUNCH_COLUMNS"',"Section Name","Metric Name","Metric Unit","Metric Value","Rule Name","Rule Type","Rule Description"'
    assert_line '"1","100","flip","host","flip(float const*, float*)","_Z4flipPKfPf","1","1","(32, 32, 1)","(1, 1, 1)","0","9.0","Launch Statistics","Static Shared Memory Per Block","byte/block","4096","","",""'
    assert_line --partial '"GPU Speed Of Light Throughput","Duration","ns","n/a","","",""'
    assert_line --partial '"","","","bank_conflicts","OPT","Bank conflicts in shared loads at /src/flip.cu:6 '
    refute_output --partial Summary
}

@test "raw CSV has a column for each metric, and units in its second row" {
    run -0 acu -i "$BAD" -k fields --page raw --csv --metrics "$SECTORS,gpu__time_duration.sum"
    assert_line --index 0 "$LAUNCH_COLUMNS,\"gpu__time_duration.sum\",\"$SECTORS\""
    assert_line --index 1 '"","","","","","","","","","","","","ns","sector"'
    assert_line --index 2 --regexp ',"n/a","6144"$'
    assert_equal "${#lines[@]}" 3
}

@test "sets nest, and sections can be named" {
    titles() {
        query "SELECT count(DISTINCT [Section Name]) FROM page" acu -i "$OLD_REPORT" --csv "$@"
    }
    assert_equal "$(titles) $(titles --set basic) $(titles --set detailed) $(titles --set full)" "6 6 11 12"
    assert_equal "$(titles --section Occupancy --section LaunchStats)" 2
    assert_equal "$(titles --section 'regex:^MemoryWorkload')" 3
}

@test "a report is shown as it was asked for" {
    acu --quiet -o named -c 1 --metrics cu__warps_launched,regex:^launch__block_dim "$FAULTS"
    run -0 query "SELECT [Metric Name], [Metric Value] FROM page" acu -i named.acurep --csv
    assert_output "cu__warps_launched.sum|256
launch__block_dim_x|256
launch__block_dim_y|1
launch__block_dim_z|1"
}

@test "what cannot be known is unavailable, with the reason and the nearest thing" {
    run -0 acu -i "$BAD" -c 1 --metrics ppu__time_duration,pu__inst_executed.sum
    assert_line --regexp "^ ppu__time_duration.sum +ns +n/a$"
    assert_line --regexp "pu__inst_executed.sum is unavailable: .*GPU; the nearest is ptx__inst_executed.sum"
    run -0 acu -i "$BAD" -c 1 --section SpeedOfLight
    assert_line --regexp "^ Unavailable \(.*GPU\): Duration, "
}

@test "text scales bytes unless base units are asked for, whatever the locale" {
    run -0 env LC_ALL=de_DE.UTF-8 acu -i "$OLD_REPORT" --section LaunchStats
    assert_line --regexp "^ Static Shared Memory Per Block +Kbyte/block +4\.10$"
    run -0 acu -i "$OLD_REPORT" --section LaunchStats --print-units base
    assert_line --regexp "^ Static Shared Memory Per Block +byte/block +4096$"
}

@test "the raw page lists a metric's parts, and marks what was assembled" {
    run -0 acu -i "$OLD_REPORT" -c 1 --page raw --metrics instructions
    assert_line --regexp "^   bar +inst +32$"
    edited "$OLD_REPORT" "UPDATE launch_values SET assembled_from = 9"
    run -0 acu -i edited.acurep -c 1 --section Occupancy --metrics registers
    assert_line " * Assembled from up to 9 launches."
    assert_line " launch__registers_per_thread is assembled from 9 launches"
}

@test "the source page has counts by line, by instruction, or both" {
    run -0 acu -i "$OLD_REPORT" -c 1 --page source
    assert_line --regexp "^ Line +Executed +Lanes +Sectors +Wavefronts +Conflicts +Source$"
    assert_line --regexp "^ +6 +[0-9]+ +32\.0 +128 +1024 +992 +out\[threadIdx"
    refute_output --partial ld.shared
    run -0 acu -i "$OLD_REPORT" -c 1 --print-source ptx
    assert_line --regexp " 1024 +992 +ld\.shared"
    run -0 acu -i "$OLD_REPORT" -c 1 --print-source cuda,ptx
    assert_output --regexp "out\[threadIdx.*ld\.shared"
}

@test "source CSV adds up to the launch's totals" {
    for view in cuda ptx; do
        run -0 query "SELECT total([$SECTORS]), total([ptx__inst_executed.sum]) FROM page" \
            acu -i "$BAD" --page source --print-source $view --csv
        assert_output "$(sqlite3 "$BAD" "SELECT total(value * (metric = '$SECTORS')),
            total(value * (metric = 'ptx__inst_executed.sum')) FROM kernel_metrics WHERE instance = ''")"
    done
    run -0 query "SELECT Line, asight__lane_stride FROM page WHERE asight__lane_stride != ''" \
        acu -i "$BAD" -k fields --print-source ptx --csv --metrics asight__lane_stride
    assert_output "$(line_of "$FAULTS_SOURCE" "// fields")|24"
}

@test "SASS is listed where the report has it" {
    run -1 acu -i "$OLD_REPORT" --print-source sass
    assert_output --partial "no SASS for launch 0"
    edited "$OLD_REPORT" "INSERT INTO instructions VALUES (NULL, 1, NULL, 'SASS', 160, 'EXIT', 1, 7)"
    run -0 acu -i edited.acurep --print-source sass
    assert_line --regexp "^ 00a0 +EXIT$"
}

@test "a source file that has changed is not shown, unless it was imported" {
    printf '\xef\xbb\xbfone\r\n\r\n\r\n\tfour\r\n' >flip.cu
    sum=$(sha256sum flip.cu | cut -d' ' -f1)
    edited "$OLD_REPORT" "UPDATE sources SET path = '$PWD/flip.cu', text = NULL, sha256 = '$sum'"
    run -0 acu -i edited.acurep -c 1 --page source
    assert_line --regexp "^ +1 .*  one$"
    assert_line --regexp "^ +4 .*      four$"
    echo five >>flip.cu
    run -0 acu -i edited.acurep -c 1 --page source
    assert_line --partial "flip.cu, which has changed since the run"
    refute_output --partial four

    acu --quiet -o with -c 1 --import-source yes "$FAULTS"
    run -0 sqlite3 with.acurep "SELECT text = CAST(readfile(path) AS TEXT) FROM sources"
    assert_output 1
    run -0 sqlite3 "$BAD" "SELECT count(text) FROM sources"
    assert_output 0
}

@test "filters apply to a report too, and one that matches nothing lists the kernels" {
    run -0 query "SELECT ID FROM page WHERE ID != ''" acu -i "$BAD" --page raw --csv -k 'regex:^t' -s 1 -c 2
    assert_output $'4\n6'
    run -0 query "SELECT count(*) FROM page" acu -i "$BAD" --page summary --csv \
        --kernel-name-base mangled -k regex:_Z4t
    assert_output 2
    run -1 acu -i "$BAD" -k nothing
    assert_line "  columns"
    run -1 acu -i "$BAD" --devices 1
    run -1 acu -i "$BAD" -s 99
    assert_output --partial "passed over all 15 launches"
}

@test "thousands of launches make a short summary and a small report" {
    run -0 acu -o loop "$FAULTS" loop 2000
    assert_line --partial "Summary of 4,000 launches of 2 kernels"
    assert_line --regexp " 2000 +fields<false> "
    ((${#lines[@]} < 25 && $(stat -c %s loop.acurep) < 600000))
    run -0 acu -i loop.acurep
    assert_line --partial "heaviest launches of 2 kernels. --page details shows all 4,000."
    assert_equal "$(grep -c '^Launch ' <<<"$output")" 2
}

@test "odd names survive CSV, and never reach the terminal raw" {
    edited "$OLD_REPORT" "UPDATE functions SET name = 'a\"b,' || char(10, 27) || '[2J',
        short_name = char(27) || x'ff'; UPDATE processes SET name = char(27)"
    run -0 query "SELECT DISTINCT hex([Kernel Name]) FROM page" acu -i edited.acurep --csv
    assert_output 6122622C0A1B5B324A
    for page in summary details raw source; do
        run -0 acu -i edited.acurep --page $page
        assert_output --partial '\x1B'
        refute_output --partial $'\e'
    done
}

@test "other kinds of file are refused by name" {
    printf 'NVR\0 and more bytes' | tee a.ncu-rep b.acurep >c.txt
    run -1 acu -i a.ncu-rep
    assert_output --regexp "Nsight Compute's own format.*ncu -i FILE --page raw --csv"
    run -1 acu -i b.acurep
    assert_output --partial "if the PPU SDK's acu wrote it"
    run -1 acu -i c.txt
    assert_output "acu: c.txt is not an .acurep report"
    edited "$OLD_REPORT" "PRAGMA application_id = $((0x41535953))"
    run -1 acu -i edited.acurep
    assert_output --partial "asys stats"
    edited "$OLD_REPORT" "PRAGMA user_version = 2"
    run -1 acu -i edited.acurep
    assert_output --partial "format version 2"
    mkfifo pipe
    run -1 acu -i pipe
    assert_output "acu: pipe is not a file"
}

@test "a damaged or endless report is an error" {
    head -c 20000 "$OLD_REPORT" >cut.acurep
    run -1 acu -i cut.acurep
    assert_output --partial "cut.acurep is damaged or cut short"
    edited "$OLD_REPORT" "DELETE FROM functions"
    run -1 acu -i edited.acurep
    assert_output --partial "a launch names no kernel"
    edited "$OLD_REPORT" "DROP TABLE notes; CREATE VIEW notes AS
        WITH n (id, text) AS (SELECT 1, '' UNION ALL SELECT id + 1, text FROM n) SELECT * FROM n"
    run -1 timeout 60 acu -i edited.acurep
    assert_output --partial "damaged"
}

@test "a page that cannot be written is an error" {
    run -1 sh -c "acu -i '$OLD_REPORT' >/dev/full"
    assert_output --partial "cannot write the standard output"
}

@test "--print-summary per-kernel gives each metric's range over like launches" {
    acu --quiet -o loop "$FAULTS" loop 3
    edited loop.acurep "INSERT INTO launch_values SELECT 4, id, '', 116, NULL, NULL FROM metrics
        WHERE name = 'memory_l2_theoretical_sectors_global'"
    run -0 query "SELECT Invocations, Minimum, Maximum, Average FROM page" \
        acu -i edited.acurep --print-summary per-kernel --metrics sectors --csv
    assert_output $'3|56|116|76\n3|1|1|1'
    run -0 acu -i edited.acurep --print-summary per-kernel --kernel-id '::fields:1|3'
    assert_line --regexp '^void fields<false>.*, Invocations 2$'
    assert_line --regexp '^ Global Sectors +sector +56 +116 +86$'
}

@test "--source-folders finds a source that has moved, by its checksum" {
    acu --quiet -o loop "$FAULTS" loop 1
    edited loop.acurep "UPDATE sources SET path = '/gone/faults.cu' WHERE path LIKE '%/faults.cu'"
    mkdir -p tree/gone tree/copy
    echo "another file" >tree/gone/faults.cu
    cp "$FAULTS_SOURCE" tree/copy
    run -0 acu -i edited.acurep --page source
    refute_line --partial "// fields"
    run -0 acu -i edited.acurep --page source --source-folders tree
    assert_line --partial "// fields"
}
