PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python $(INSTALL_FLAGS)

# Without bytecode, every process that a test starts would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest test-unit test-browser test-flink test-install test-interruptions test-seaweed

demo: $(VENV)/.package
	$(BIN)/boxwright build sample_data/build.yaml

test: lint pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(VENV)/.dev
	$(BIN)/pytest -n auto

test-unit: $(VENV)/.dev
	$(BIN)/pytest -n auto --unit

# Each runs the tests that have its marker. pyproject.toml says what they need.
test-browser test-flink test-install test-interruptions test-seaweed: test-%: $(VENV)/.dev
	$(BIN)/pytest -m $*

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.package: setup.py pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: setup.py pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[all,dataflow]' --group dev
	touch $@ $(VENV)/.package

# Generated code loads on its own protobuf release and later ones, so this is the oldest that setup.py allows.
.PHONY: protos
protos: $(VENV)/.package
	$(BIN)/uv run --quiet --no-project --isolated --python 3.11 --with grpcio-tools==1.63.0 --with protobuf==5.26.1 \
		python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. boxwright/schemas/protos/*.proto

# Trainers pin libraries that others cannot use, so each has an environment. uv stores what they share only once.
# OneFlow stops at Python 3.10: give a version or an interpreter's path.
ONEFLOW_PYTHON ?= 3.10
TORCH := torch==2.13.0 torchvision==0.28.0
.PHONY: test-trainers
test-trainers: $(VENV)/.dev $(patsubst %,.cache/%/.ready,oneflow torch transformers rfdetr garden descriptions)
	$(BIN)/pytest -m trainers

.cache/oneflow/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(ONEFLOW_PYTHON) $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) oneflow==0.9.0 'numpy<2'
	$(BIN)/uv pip install --quiet --python $(@D) --no-deps nvidia-cudnn-cu11==8.5.0.96 nvidia-cublas-cu11==11.10.3.66
	touch $@

.cache/torch/.ready: setup.py Makefile | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) $(TORCH) ultralytics==8.4.190 pycocotools --editable '.[hdf5,lance]'
	touch $@

.cache/transformers/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) $(TORCH) transformers==5.27.1 accelerate pycocotools scipy timm
	touch $@

.cache/rfdetr/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) $(TORCH) 'rfdetr[train]==1.11.2'
	touch $@

# pyproject.toml hides Model Garden's dependencies. These are the ones that its vision package imports.
.cache/garden/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) tensorflow-cpu==2.21.0 tf-models-official==2.20.0 tf-keras==2.21.0 \
		gin-config matplotlib opencv-python-headless pandas pillow pycocotools pyyaml scipy tensorflow-datasets \
		tensorflow-model-optimization tf-slim
	touch $@

.cache/descriptions/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) tensorflow-cpu==2.21.0 tensorflow-datasets==4.9.10 mlcroissant==1.1.1 \
		duckdb importlib_resources pillow pyarrow
	touch $@

# BENCH passes arguments: see `.venv/bin/python -m benchmarks.building --help`.
.PHONY: bench
bench: $(VENV)/.dev .cache/bench/garden/.ready .cache/bench/datumaro/.ready
	$(BIN)/python -m benchmarks.building $(BENCH)

.PHONY: bench-tiles
bench-tiles: $(VENV)/.dev .cache/bench/sahi/.ready
	$(BIN)/python -m benchmarks.tiles $(BENCH)

.cache/bench/sahi/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) sahi==0.12.8
	touch $@

.cache/bench/garden/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) tensorflow-cpu==2.21.0 pillow pycocotools
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) --no-deps tf-models-official==2.20.0 tf-keras==2.21.0
	touch $@

.cache/bench/datumaro/.ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) datumaro==1.13.12 tensorflow-cpu==2.21.0
	touch $@
