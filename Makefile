PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench bench-growth bench-rules bench-scan demo faults test lint install fuzz sensitive-attributes

demo: .venv/installed
	$(BIN)/driftlog demo

# Tests often wait for a daemon or a tool, so even two cores have room for four.
JOBS ?= 4

test: .venv/installed-test
	$(BIN)/pytest -q -n $(JOBS) $(TESTS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

KILLS ?= 1000
PROMOTIONS ?= 50
SEED ?= 1

faults: .venv/installed-test
	$(BIN)/python -m tests.faults --database sqlite --kills $(KILLS) --seed $(SEED)
	$(BIN)/python -m tests.faults --database postgres --kills $(KILLS) --promotions $(PROMOTIONS) --seed $(SEED)

FUZZ_SECONDS ?= 60
FUZZERS := $(CURDIR)/.tools/fuzz

fuzz: .venv/installed-test $(FUZZERS)/installed
	for target in state plan apply schema source dump; do \
		PYTHONPATH=$(FUZZERS)/atheris $(BIN)/python -m fuzz.readers $$target -max_total_time=$(FUZZ_SECONDS) || exit; \
	done
	for engine in sqlite postgres; do \
		$(BIN)/python -m fuzz.uploads $$engine $(FUZZ_SECONDS) || exit; \
		$(BIN)/python -m fuzz.api $$engine $(FUZZERS)/bin/schemathesis --max-examples 20 || exit; \
	done

$(FUZZERS)/installed: | $(BIN)/pip
	$(BIN)/python -m venv $(FUZZERS)
	$(FUZZERS)/bin/pip install -q 'schemathesis==4.*'
	$(FUZZERS)/bin/pip install -q --target $(FUZZERS)/atheris 'atheris==3.*'
	@echo > $@

.tools/axe:
	mkdir -p $@.part
	cd $@.part && npm pack --silent axe-core@4.14.1 && tar xzf axe-core-*.tgz package/axe.min.js
	mv $@.part $@

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.peers

bench-scan: .venv/installed-bench
	$(BIN)/python -m benchmarks.scan

bench-growth: .venv/installed-bench
	$(BIN)/python -m benchmarks.growth

bench-rules: .venv/installed-bench .venv/installed-test
	$(BIN)/python -m benchmarks.growth.rules

sensitive-attributes: .venv/installed-test
	$(BIN)/python -m tests.support.sensitive_attributes

install: .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@echo > $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@echo > $@
