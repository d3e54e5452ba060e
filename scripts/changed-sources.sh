#!/bin/bash
# Usage: changed-sources.sh COMMIT OBJECTS SOURCE...
# Prints the C sources that cover all that changed since COMMIT: those that changed, and one that
# includes each changed header, going by the .d files in OBJECTS. With no such commit, or with
# other checks than it had, that is all of them.
set -euo pipefail
commit=$1 objects=$2
shift 2

if ! git diff --quiet "$commit" -- .clang-tidy 2>/dev/null; then
    printf '%s\n' "$@"
    exit
fi

declare -A is_changed is_covered
for file in $(git diff --name-only "$commit" -- && git ls-files --others --exclude-standard); do
    is_changed[$file]=1
done

# Prints the source if it reads a changed file that no source printed so far has read.
choose() {
    local words file is_needed=
    read -rd '' -a words <"$objects/${1%.c}.d" || ((${#words[@]}))
    for file in "${words[@]#./}"; do
        if [[ -v is_changed[$file] && ! -v is_covered[$file] ]]; then
            is_covered[$file]=1 is_needed=1
        fi
    done
    [[ -z $is_needed ]] || echo "$1"
}

# Changed sources come first, as they read most of the changed headers.
for source in "$@"; do
    [[ ! -v is_changed[$source] ]] || choose "$source"
done
for source in "$@"; do
    [[ -v is_changed[$source] ]] || choose "$source"
done
