PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-browser test-package lint lock

run: .venv/run.installed
	@exec $(BIN)/memoryadmin serve --demo $(ARGS)

test: .venv/dev.installed
	$(BIN)/pytest -n auto $(ARGS)

test-browser: .venv/dev.installed
	$(BIN)/pytest -m browser $(ARGS)

test-package: .venv/dev.installed
	$(BIN)/pytest -m package $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. The output names versions and no registry, so it installs from any mirror.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra demo -o requirements/run.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--group dev -c requirements/run.txt -o requirements/dev.txt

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
