PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
LINKS := $(addprefix boxwright/,annotations builder pipelines records schemas)

.PHONY: demo test lint test-browser

demo: .venv/.package
	$(BIN)/boxwright build sample_data/build.yaml

test: lint
	$(BIN)/pytest -n auto

test-browser: .venv/.dev
	$(BIN)/pytest -m browser

lint: .venv/.dev | $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# mypy and import-linter cannot follow setup.py's package_dir.
$(LINKS):
	ln -s ../$(@F) $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.package: setup.py | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.package requirements/dev.txt requirements/dev-no-deps.txt
	$(INSTALL) --editable '.[dataflow,gcs,hdf5,lance,s3]' --requirement requirements/dev.txt
	$(INSTALL) --no-deps --requirement requirements/dev-no-deps.txt
	touch $@
