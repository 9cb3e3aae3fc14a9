PYTHON ?= python3
BIN := .venv/bin
TORCH := 2.13.0
UV_INSTALL := $(BIN)/uv pip install --python $(BIN)/python --torch-backend auto

.PHONY: chat demo run install warm test lint docs

chat: install
	@$(BIN)/sociolect chat $(ARGS)

demo: install
	@$(BIN)/sociolect demo $(ARGS)

run: install
	@$(BIN)/sociolect run

install: .venv/.installed

# The tests start hundreds of processes, and under PYTHONDONTWRITEBYTECODE each would compile the sources anew.
warm: .venv/.dev
	$(BIN)/python -m compileall -q bot engines migrations
	$(BIN)/python -m tests.warm

test: warm
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The checkers can't follow the editable install, so they read the checkout through a link with the package's name.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .mypy_path && ln -sfn .. .mypy_path/sociolect
	$(BIN)/mypy
	PYTHONPATH=.mypy_path $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python docs/reference.py --check

docs: install
	$(BIN)/python docs/reference.py

# On Linux, plain `pip install torch` brings gigabytes of CUDA. So without a GPU, take the CPU build from
# wherever pip is set to look; otherwise uv picks the build that suits the machine from PyTorch's own index.
# The tested release has no wheel for macOS 13 or Python 3.15: those get the nearest older one, or a newer.
.venv/.torch:
	@command -v "$(PYTHON)" >/dev/null || { echo "Sociolect needs Python 3.11 or newer, and $(PYTHON) is not installed."; exit 1; }
	@"$(PYTHON)" deploy/preflight.py
	"$(PYTHON)" -m venv .venv
	@echo "Installing PyTorch. This takes a few minutes, once."
	@if ! nvidia-smi -L >/dev/null 2>&1 && $(BIN)/pip install -q "torch==$(TORCH)+cpu" 2>/dev/null; then :; else \
		$(BIN)/pip install -q uv && { $(UV_INSTALL) "torch>=2.9,<=$(TORCH)" 2>/dev/null || $(UV_INSTALL) "torch>=2.9"; } || \
		{ echo "PyTorch could not be installed. If it has no build for this Python yet, delete .venv and try: make PYTHON=python3.13"; exit 1; }; fi
	@touch $@

.venv/.installed: .venv/.torch pyproject.toml
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.dev: .venv/.torch pyproject.toml
	$(BIN)/pip install -q -e ".[dev]"
	@touch $@ .venv/.installed
