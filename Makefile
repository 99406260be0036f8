PYTHON ?= python3
VENV ?= .venv
# The version that the project is tested with. Any later one may be named here.
TORCH ?= torch==2.13.0
SOURCE ?= wheel
BIN := $(VENV)/bin
# The tests install with --no-compile, so Python must keep what it compiles, or each new process compiles torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-gpu test-slow test-install lint install

demo: install
	$(BIN)/w2fgn demo --output_dir runs/demo --overwrite_output_dir

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile -m 'not (slow or process or heavy)'

# The two runs share the models that they train.
test-all: $(VENV)/.dev
	export W2FGN_TEST_MODELS=$$(mktemp -d) && trap 'rm -rf "$$W2FGN_TEST_MODELS"' EXIT && $(MAKE) test && \
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow and (process or heavy)'

# For a machine that already has a CUDA build of torch, transformers, accelerate and pytest. It installs nothing.
test-gpu: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
test-gpu: BENCHMARK = $(PYTHON) scripts/benchmark.py --device cuda --repeats 3 --cases w2ner fgn stock w2ner_step fgn_step
test-gpu:
	$(PYTHON) -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch sees no CUDA device.")'
	$(PYTHON) -m pytest -m '' tests/test_cuda.py
	$(BENCHMARK) --texts 2000 --steps 20 --stock_batch_sizes 16 64 256
	$(BENCHMARK) --documents --texts 256 --steps 8 --batch_size 32 --stock_batch_sizes 4 16 64

test-slow: $(VENV)/.dev
	$(BIN)/pytest -m slow

test-install:
	scripts/try_install.sh $(PYTHON) '$(TORCH)' $(SOURCE)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install '$(TORCH)' -e .
	touch $@

$(VENV)/.dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --no-compile '$(TORCH)' -e '.[dev]'
	touch $(VENV)/.installed $@
