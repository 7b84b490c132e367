PYTHON ?= python3
BIN := .venv/bin
MLFLOW_VERSION := 3.18.2
MLFLOW_VENV := .venv-mlflow/$(MLFLOW_VERSION)
MLFLOW ?= $(MLFLOW_VENV)/bin/mlflow

# Google's pins conflict with the other frameworks', and CrewAI's with the server's too.
GOOGLE_ADAPTERS := $(addprefix sdk/memoryadmin_sdk/adapters/,google_adk vertex)
GOOGLE_TESTS := $(addprefix tests/systems/,test_google_adk.py test_vertex.py)
MOST := .venv-systems/most/bin
GOOGLE := .venv-systems/google/bin
CREWAI := .venv-systems/crewai/bin
CREWAI_ADAPTER := sdk/memoryadmin_sdk/adapters/crewai
SYSTEMS := $(foreach name,most google crewai,.venv-systems/$(name)/installed)

# A core that runs out of tests takes some of the other's.
SPREAD := -n auto --dist worksteal
QUICK := not (browser or faults or fuzz or node or package or slow)
# What only the other targets need, and would take seconds to import.
LEAN := -p no:schemathesis -p no:hypothesispytest \
	$(addprefix --ignore tests/,systems browser fuzz/test_api.py server/test_production_faults.py)

# Without cached bytecode, every process that a test starts compiles its frameworks again.
unexport PYTHONDONTWRITEBYTECODE

# It also seeds the tests' project keys and span ids. Try another with PYTHONHASHSEED=2.
test test-slow test-systems test-browser: export PYTHONHASHSEED ?= 1

.PHONY: run test test-slow test-fuzz test-systems test-browser test-package test-node test-faults lint lint-systems
.PHONY: bench bench-pages bench-gate bench-documents bench-forget bench-limits bench-sdk bench-mcp bench-scale eval train docs lock

run: .venv/run.installed
	@exec $(BIN)/memoryadmin serve --demo $(ARGS)

test: .venv/dev.installed
	-@$(BIN)/memoryadmin fetch_model >/dev/null
	$(BIN)/pytest $(SPREAD) -m '$(QUICK)' $(LEAN) $(ARGS)
	@echo "Not run: make test-slow, -systems, -browser, -package, -node, -fuzz and -faults."

test-slow: .venv/dev.installed
	$(BIN)/pytest $(SPREAD) -m slow $(LEAN) $(ARGS)

test-fuzz: .venv/dev.installed
	$(BIN)/pytest $(SPREAD) -m fuzz --ignore tests/systems $(ARGS)

test-systems: $(SYSTEMS)
	$(MOST)/pytest $(SPREAD) tests/systems $(addprefix --ignore ,$(GOOGLE_TESTS)) $(ARGS)
	$(GOOGLE)/pytest $(SPREAD) $(GOOGLE_TESTS) tests/systems/test_firewall.py $(ARGS)
	$(CREWAI)/pytest --noconftest -o addopts=--import-mode=importlib tests/systems/test_crewai.py $(ARGS)

test-browser: .venv/dev.installed
	$(BIN)/pytest -m browser --ignore tests/systems $(ARGS)

test-package: .venv/dev.installed
	$(BIN)/pytest -m package --ignore tests/systems $(ARGS)

test-node: .venv/dev.installed
	$(BIN)/pytest -m node --ignore tests/systems $(ARGS)

test-faults: .venv/dev.installed
	$(BIN)/pytest -m faults --ignore tests/systems $(ARGS)

# MLFLOW=/path/to/mlflow uses one that you have, and MLFLOW= leaves it out. See ARGS=--help.
bench: .venv/dev.installed $(filter $(MLFLOW_VENV)/%,$(MLFLOW))
	$(BIN)/python -m bench $(if $(MLFLOW),--mlflow $(MLFLOW)) $(ARGS)

bench-pages: .venv/dev.installed
	$(BIN)/python -m bench.pages

# For PostgreSQL: .ci/with-services make bench-scale
bench-scale: .venv/dev.installed
	$(BIN)/python -m bench.scale $(ARGS)

bench-gate: .venv/dev.installed
	$(BIN)/python -m bench --only gate,analysis --baseline= $(ARGS)

bench-documents: .venv/dev.installed
	$(BIN)/python -m bench.documents

bench-forget: .venv/dev.installed
	$(BIN)/python -m bench.forgetting $(ARGS)

bench-limits: .venv/dev.installed
	$(BIN)/python -m bench.limits

bench-sdk: .venv/dev.installed
	$(BIN)/python -m bench.reads

bench-mcp: .venv-systems/most/installed
	$(MOST)/python -m bench.mcp_proxy

# ARGS="--data FOLDER" names the published sets, and ARGS=--misses lists each wrong answer.
eval: .venv/dev.installed
	@$(BIN)/memoryadmin fetch_model >/dev/null
	$(BIN)/python -m evaluation $(ARGS)

train: .venv/dev.installed
	@$(BIN)/memoryadmin fetch_model >/dev/null
	$(BIN)/python -m training
	$(BIN)/python -m training.pairs
	$(BIN)/python -m training.support

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-systems: $(SYSTEMS)
	$(MOST)/mypy --config-file sdk/pyproject.toml --cache-dir .venv-systems/most/mypy \
		$(addprefix --exclude ,$(GOOGLE_ADAPTERS) $(CREWAI_ADAPTER)) sdk/memoryadmin_sdk/adapters
	$(GOOGLE)/mypy --config-file sdk/pyproject.toml --cache-dir .venv-systems/google/mypy \
		$(GOOGLE_ADAPTERS)
	$(CREWAI)/mypy --config-file sdk/pyproject.toml --cache-dir .venv-systems/crewai/mypy \
		$(CREWAI_ADAPTER)

docs: .venv/dev.installed
	$(BIN)/python -m memoryadmin_sdk.table sdk/js/src/systems.json > docs/systems.md

# Needs uv. The output names versions and no registry, so it installs from any mirror.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra demo -o requirements/run.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--group dev -c requirements/run.txt -o requirements/dev.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra demo --group image -o requirements/image.txt
	for name in most google; do uv pip compile -q --universal --python-version 3.11 --no-header \
		--no-annotate pyproject.toml --extra demo --group systems-$$name \
		-o requirements/systems-$$name.txt || exit; done
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		sdk/pyproject.toml --group systems-crewai -o requirements/systems-crewai.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("memoryadmin needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run.installed: requirements/run.txt pyproject.toml | $(BIN)/pip
	@echo "Installing dependencies into .venv (first start only)..."
	@$(BIN)/pip install --quiet --no-deps -r requirements/run.txt -e .
	@touch $@

.venv/dev.installed: requirements/dev.txt .venv/run.installed
	@$(BIN)/pip install --quiet --no-deps -r requirements/dev.txt
	@touch $@

.venv-systems/%/installed: requirements/systems-%.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --no-deps --no-compile -r $< -e $(if $(filter crewai,$*),./sdk,.)
	@touch $@

# Apart from ours, since it pins many of the same libraries.
$(MLFLOW_VENV)/bin/mlflow:
	$(PYTHON) -m venv $(MLFLOW_VENV)
	$(MLFLOW_VENV)/bin/pip install --quiet mlflow==$(MLFLOW_VERSION)
