# Every target makes the environment that it needs. Override PYTHON and VENV to try another Python.
NEW_ENOUGH = import sys; sys.version_info >= (3, 11) and print(sys.executable)
PYTHON ?= $(firstword $(foreach name,python3 python3.11 python,$(shell $(name) -c '$(NEW_ENOUGH)' 2>/dev/null)) python3)
VENV ?= .venv
BENCH_VENV ?= .venv-bench
BENCH_FILES ?= data/pancreas_baron_human.h5ad

.PHONY: demo test lint generate test-install bench

demo: $(VENV)/ready
	$(VENV)/bin/python vignettes/demo.py

test: $(VENV)/ready
	$(VENV)/bin/pytest -q

lint: $(VENV)/ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

generate: $(VENV)/ready
	$(VENV)/bin/python -m cobasis._codegen

test-install:
	$(PYTHON) tests/packaging/check_install.py

# The peers have their own environment, because pyplanc holds NumPy back.
bench: $(BENCH_VENV)/ready
	PYTHONPATH=tests $(BENCH_VENV)/bin/python -m benchmarks $(BENCH_FILES) $(BENCH_OPTIONS)

$(VENV)/ready: EXTRAS = test,lint
$(BENCH_VENV)/ready: EXTRAS = bench
$(VENV)/ready $(BENCH_VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@
