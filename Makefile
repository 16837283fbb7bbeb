PYTHON ?= python3
VENV ?= .venv
# One more than the cores of a small machine, since many tests wait for a server.
WORKERS ?= 3
BIN := $(VENV)/bin

# Without cached bytecode, each of the many processes that tests start compiles the project anew.
unexport PYTHONDONTWRITEBYTECODE

MODEL_ENV := .cache/model-env

.PHONY: demo test test-long test-frameworks test-model lint docs

demo: $(VENV)/installed
	$(BIN)/goldtrace demo

test: $(VENV)/installed
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

test-long: $(VENV)/installed
	$(BIN)/pytest -m '(long or kafka or browser) and not model and not frameworks' \
		-n $(WORKERS) --dist loadgroup

test-frameworks: $(VENV)/installed
	$(BIN)/pytest -m frameworks -n $(WORKERS) --dist loadgroup

# Starts a small real model, unless GOLDTRACE_TEST_MODEL_URL and GOLDTRACE_TEST_MODEL name one.
test-model: $(VENV)/installed $(if $(GOLDTRACE_TEST_MODEL_URL),,$(MODEL_ENV)/bin/transformers)
	$(BIN)/pytest -m model -s

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed
	$(BIN)/python -m tests.docs.command_reference

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[server,dev]'
	touch $@

# conda-forge's torch is built for CPUs, and far smaller than the default one.
$(MODEL_ENV)/bin/transformers:
	micromamba create --yes --quiet --prefix $(MODEL_ENV) --channel conda-forge python=3.12 pip pytorch-cpu
	$(MODEL_ENV)/bin/pip install --quiet 'transformers[serving]' pillow requests
