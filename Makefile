# The tests need every extra, and some of those have no builds for the newest Python yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
KERNEL_TESTS := tests/sums tests/resampling tests/association/test_scan.py \
	tests/association/test_adjusted.py tests/clustering/test_distances.py \
	tests/clustering/test_chain.py tests/clustering/flat/test_clusterers.py \
	tests/clustering/trees/test_ties.py

.PHONY: demo test test-kernels lint

demo:
	python3 -m venv demo/venv
	demo/venv/bin/pip install --quiet .
	demo/venv/bin/wideboot demo --out demo/study

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

# Compiles the kernels twice more: with every index checked, and for a CPU without vectors.
test-kernels: .venv/installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(KERNEL_TESTS)
	NUMBA_CPU_NAME=generic $(BIN)/pytest $(KERNEL_TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/python -m compileall -q src
	touch $@
