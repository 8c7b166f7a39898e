#!/bin/sh
# Polynomials through 15 points of a sine: too simple, about right, and too rich.
# Usage: examples/sine.sh NEW_FOLDER
set -eu
mkdir -p "$1"
python "$(dirname "$0")/tables.py" sine > "$1/sine.csv"
testonce init "$1" --data "$1/sine.csv" --target y -S evaluate.metric=loss \
    -S split.method=column -S split.column=part -S features.scaler=none -S lambda=0
cd "$1"
testonce sweep -S 'features.degree=range(0,9)' --apply
dvc repro
