#!/bin/sh
# Least squares on California Housing, split as torch's random_split does.
# Usage: examples/california.sh NEW_FOLDER
set -eu
testonce init "$1" -S lambda=0 -S split.method=random -S split.validation=0
cd "$1"
dvc repro
cat plots/train/coefficients.json
