#!/usr/bin/env bats
# asight-ui on timeline reports, driven with real input by tests/ui/systems.py.

load helpers
load ../fixtures/reports

setup() {
    enter_test_folder
    unset DISPLAY WAYLAND_DISPLAY
    [[ -x $BUILD/lib/asight/asight-viewer ]] || skip "the viewer was built without GTK"
}

drive() {
    python3 -B "$ROOT/tests/ui/systems.py" "$@"
}

@test "a finding leads to the timeline, which zooms, pans, measures, folds and pins" {
    drive moving
}

@test "searching and selecting follow launches and dependencies" {
    drive selecting
}

@test "marks, searches and recent files outlast the window, and the report is unchanged" {
    drive remembering
}

@test "events and stats follow the selection, and compare with another tab" {
    drive tables
}

@test "a merged report has its hosts, and ranks with one pid can be chosen apart" {
    drive ranks
}

@test "the functions page counts a recursive function once" {
    make_report run.asysrep
    sqlite3 run.asysrep "
        INSERT INTO StringIds VALUES (1, 'main'), (2, 'walk'), (3, 'leaf'), (4, 'app');
        INSERT INTO asight_frames (id, kind, nameId, moduleId) VALUES (1,0,1,4), (2,0,2,4), (3,0,3,4);
        INSERT INTO asight_stacks VALUES (1, NULL, 1), (2, 1, 2), (3, 2, 2), (4, 3, 3), (5, 2, 3);
        INSERT INTO asight_tracks (id, globalPid, tid) VALUES (1, 5 << 24, 5);
        INSERT INTO asight_cpu_samples VALUES (1, 10, 1, 1e6, 4, 0), (1, 20, 2, 1e6, 4, 0),
            (1, 30, 3, 1e6, 5, 0), (1, 40, 4, 1e6, 1, 0)"
    drive functions run.asysrep
}

@test "the functions page nests traced calls and ranges, cut to the selection" {
    drive nesting
}

@test "a tab closes while it loads, damage is a message, and odd names are text" {
    make_report odd.asysrep training odd_names
    make_report damaged.asysrep training
    read -r page size < <(sqlite3 -separator ' ' damaged.asysrep \
        "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'asight_kernels'")
    printf 'rubbish' | dd of=damaged.asysrep bs="$size" seek=$((page - 1)) conv=notrunc status=none
    drive troubles odd.asysrep damaged.asysrep
}

@test "--screenshot needs no display, and has the size and theme asked for" {
    make_report run.asysrep training
    for theme in light dark; do
        run -0 asight-ui --screenshot $theme.png --page timeline --size 2000x600 --theme $theme run.asysrep
        assert_output ""
        assert_equal "$(od -An -j16 -N8 -t u4 --endian=big $theme.png | xargs)" "2000 600"
    done
    run -1 cmp -s light.png dark.png
}

@test "--screenshot fails, and writes nothing, for what it cannot show" {
    make_report run.asysrep training
    run -2 asight-ui --screenshot out.png --page source run.asysrep
    assert_output --partial "no page 'source'; this report has overview, timeline,"
    run -2 asight-ui --screenshot out.png --range 5h/6h run.asysrep
    assert_output --partial "--range is outside the report"
    run -2 asight-ui --screenshot run.asysrep run.asysrep
    run -2 asight-ui --screenshot out.png --size 10x10 run.asysrep
    echo text >notes.txt
    run -1 asight-ui --screenshot out.png notes.txt
    assert_output --partial "notes.txt is not an Asight report"
    assert [ ! -e out.png ]
}

@test "with no display, or no viewer, it says what to do; and no command links GTK" {
    run -1 asight-ui
    assert_output --partial "cannot open a display"
    mkdir bin
    cp "$BUILD/bin/asight-ui" bin
    run -1 bin/asight-ui run.asysrep
    assert_output --partial "'make ui' adds the viewer"
    run -0 ldd "$BUILD"/bin/*
    refute_output --partial gtk
}
