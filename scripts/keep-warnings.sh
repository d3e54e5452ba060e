#!/bin/bash
# Usage: keep-warnings.sh LOG COMMAND...
# Runs a compiler and keeps a copy of what it says, so that `make lint` needs no second compile.
log=$1
shift
mkdir -p "${log%/*}"
"$@" 2>"$log"
status=$?
cat "$log" >&2
exit "$status"
