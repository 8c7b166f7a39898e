#!/bin/sh
# An MLP that reads 8 by 8 pictures of digits.
# Usage: examples/digits.sh NEW_FOLDER
set -eu
mkdir -p "$1"
python "$(dirname "$0")/tables.py" digits > "$1/digits.csv"
testonce init "$1" --data "$1/digits.csv" --target digit --task classification \
    -S split.method=stratified -S model.kind=mlp
cd "$1"
dvc repro
testonce report --html report.html
