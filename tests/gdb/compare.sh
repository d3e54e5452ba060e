#!/bin/bash
# Usage: compare.sh DEBUGGER PROGRAM FOLDER
# Runs the same sessions under ppu-gdb or cuda-gdb, side by side, and keeps each one's transcript.
# PROGRAM is cases.cu, built with -g -G for the GPU. docs/gdb/cuda-gdb.md explains the differences.
set -euo pipefail

debugger=$1 program=$2 folder=$3
source=$(dirname "$0")/cases.cu

at() {
    echo "cases.cu:$(grep -n "@$1\$" "$source" | cut -d: -f1)"
}

session() {
    local name=$1 arguments=$2 command commands=()
    for command in "${@:3}"; do
        commands+=(-ex "echo (gdb) $command\n" -ex "$command")
    done
    timeout 40 "$debugger" -q -nx -batch "${commands[@]}" --args "$program" "$arguments" \
        >"$folder/$name.txt" 2>&1 &
}

mkdir -p "$folder"
session stepping basics 'break basics' run next next next 'print x' 'info cuda threads' \
    'cuda block 3 thread 37' 'print i' "break $(at barrier)" continue 'info locals' next next \
    'print other' 'print tile' 'print counter' 'print scales' 'print point' delete \
    "break $(at shifted)" continue bt 'up' 'print half' 'print brain' down finish delete continue
session triggers basics "break $(at loop)" run continue continue continue delete \
    "break $(at store) if i == 200" delete 'tbreak basics' run "break $(at store) if i == 200" \
    continue 'print x' 'set var x = 1000' 'print x' 'watch tile[8]' continue delete continue
session fault overrun run 'info locals' bt 'info cuda kernels' continue
session assertion assert run bt 'info locals' 'cuda thread'
wait
