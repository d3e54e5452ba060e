#!/usr/bin/env bats
# --help and --version, and the man pages and completion that are made from them.

load helpers

COMMANDS=(profile stats analyze compare export import recover status launch start stop cancel snapshot shutdown sessions)

# Completes the last word. Pass the words as bash splits them, with = on its own.
offers() {
    # shellcheck source=/dev/null
    source "$BUILD/share/bash-completion/completions/asys"
    COMP_WORDS=(asys "$@")
    COMP_CWORD=$#
    _asight
    printf '%s\n' "${COMPREPLY[@]}"
}

@test "--version prints the version that hgpti.pc has" {
    run -0 asys --version
    assert_output "asys (Asight) $(pkg-config --modversion "$BUILD/lib/pkgconfig/hgpti.pc")"
}

@test "--help lists each command, and each command's help has examples" {
    for command in "${COMMANDS[@]}"; do
        run -0 asys --help
        assert_line --regexp "^  $command +[A-Z]"
        run -0 asys "$command" --help
        assert_line --index 0 --regexp "^Usage: asys $command "
        assert_output --regexp "Examples:.*asys $command"
    done
}

@test "no command, or an unknown one, is an error on stderr" {
    run ! --separate-stderr asys
    assert_output ""
    run ! asys frobnicate
    assert_output "asys: unknown command 'frobnicate'; see 'asys --help'"
}

@test "each man page renders cleanly and has every word of the help" {
    for command in "" "${COMMANDS[@]}"; do
        page=$BUILD/share/man/man1/asys${command:+-$command}.1
        run -0 groff -man -ww -z "$page"
        assert_output ""
        groff -man -Tascii -P-cbou -rLL=1000n "$page" | tr -s ' ' '\n' | sort -u >page.words
        # shellcheck disable=SC2086 # An empty command is no argument.
        asys $command --help | sed 's/^Usage://; /^[A-Z].*:$/d' | tr -s ' ' '\n' | sort -u >help.words
        run -0 comm -23 help.words page.words
        assert_output ""
    done
}

@test "completion offers commands and options" {
    run -0 offers sta
    assert_output $'stats\nstatus\nstart'
    run -0 offers --ver
    assert_output --version
    run -0 offers profile -o out --force
    assert_output --force-overwrite=
    run -0 offers profile --stats = true -e A = 1 --nvtx-c
    assert_output --nvtx-capture=
}

@test "completion offers an option's values" {
    run -0 offers profile --stats =
    assert_output $'true\nfalse'
    run -0 offers profile --stats = t
    assert_output true
    run -0 offers profile -f f
    assert_output false
}

@test "completion offers the program, and leaves its arguments alone" {
    run -0 offers profile -f true sqlite
    assert_line sqlite3
    run -0 offers profile sqlite3 --force
    assert_output ""
}
