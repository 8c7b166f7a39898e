PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro test lint bench refresh

repro: .venv/installed
	.venv/bin/dvc repro

test: .venv/installed
	.venv/bin/pytest -n auto

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/installed
	.venv/bin/python -m benchmarks

# Brings dvc.lock and metrics/ up to date, and leaves the test set sealed.
refresh: .venv/installed
	.venv/bin/dvc exp run

.venv/installed: constraints.txt pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	.venv/bin/python -m compileall -q testonce stages
	touch $@
