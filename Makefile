# Each target sets up what it needs, inside this folder.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint unit fuzz bench clean

run: .venv/.run
	@$(BIN)/python -m tests.demo

test: lint
	$(BIN)/python -m tests.servers
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: .venv/.test
	$(BIN)/pytest tests/unit

# make fuzz [SECONDS=60], for each parser
fuzz: .venv/.test
	$(BIN)/python -m tests.fuzz $(or $(SECONDS),60)

# make bench [MAIL="folder ..."] [ROWS="proxy report ..."]
bench: .venv/.test
	@$(BIN)/python -m tests.bench $(MAIL) $(if $(ROWS),--rows $(ROWS))

$(BIN)/pip:
	$(PYTHON) -m tests.make_venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q filterd
	@touch $@

.venv/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	$(BIN)/python -m compileall -q filterd
	@touch $@ .venv/.run

clean:
	rm -rf .venv .servers .demo
