#!/bin/sh
# A straight line through noisy points.
# Usage: examples/line.sh NEW_FOLDER
set -eu
mkdir -p "$1"
python "$(dirname "$0")/tables.py" line > "$1/line.csv"
testonce init "$1" --data "$1/line.csv" --target y \
    -S split.method=column -S split.column=part -S features.scaler=none -S lambda=0
cd "$1"
dvc repro
cat plots/train/coefficients.json
