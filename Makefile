PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install pins

demo: .venv/installed
	$(BIN)/xinglin demo $(if $(PORT),--port $(PORT))

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# After changing a dependency: rewrites constraints.txt from what is installed.
pins:
	$(BIN)/pip list --format=freeze --exclude xinglin --exclude pip --exclude setuptools > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q bot engine skills
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,mcp,photos,voice]'
	touch $@
