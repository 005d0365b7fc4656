VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
READY := .venv/.ready
SUPPORTED := import sys; sys.version.startswith("$(VERSION).") or \
	sys.exit("cellwake needs Python $(VERSION), not " + sys.version.split()[0] + ". Try: make PYTHON=python$(VERSION)")

.PHONY: install demo test lint format docs tutorial fingerprints benchmarks

install: $(READY)

$(READY): pyproject.toml constraints.txt .python-version
	@$(BIN)/python -c '$(SUPPORTED)' 2>/dev/null || { $(PYTHON) -c '$(SUPPORTED)' && $(PYTHON) -m venv --clear .venv; }
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/cellwake demo demo

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: $(READY)
	$(BIN)/python -m docs.generate

tutorial: demo
	$(BIN)/python -m docs.notebook demo

fingerprints: $(READY)
	$(BIN)/python -m tests.demo.fingerprints

benchmarks: $(READY)
	$(BIN)/python -m benchmarks
