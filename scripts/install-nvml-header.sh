#!/bin/bash
# Usage: install-nvml-header.sh REQUIREMENTS FILE
# Takes nvml.h from NVIDIA's wheel, for a toolkit that lacks it.
set -euo pipefail

requirements=$1
header=$2

echo "The CUDA toolkit has no nvml.h: installing NVIDIA's as $header"
mkdir -p "$(dirname "$header")"
work=$(mktemp -d "$header.XXXXXX")
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --target "$work/wheels" --requirement "$requirements"
mv "$work/wheels/nvidia/cu13/include/nvml.h" "$header"
touch "$header"
