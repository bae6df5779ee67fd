# Needs make, git and Python. uv is fetched into .tools, and everything else into .venv, on the Python
# of .python-version. The servo driver has no Linux wheel for that one, so real arms get .venv-arm.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install install-arm run test lint benchmark benchmark-ppo

install: .venv/.installed

install-arm: .venv-arm/.installed

run: install
	$(BIN)/lerobot-bottle run --env.type=bottle_lift $(ARGS)

test: lint install-arm
	$(BIN)/pytest -n 2 --dist loadfile -m "not arm" $(ARGS)
	.venv-arm/bin/pytest -n 2 --dist loadfile -m arm $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(UV) venv --allow-existing .venv-peer
	$(UV) pip install --python .venv-peer "so101-nexus[mjbatch]==0.10.0"
	$(BIN)/python scripts/benchmark.py --peer .venv-peer/bin/python $(ARGS)

benchmark-ppo: install
	$(UV) pip install --python .venv stable-baselines3
	$(BIN)/python scripts/benchmark_ppo.py $(ARGS)

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools uv

.venv/.installed: VERSION := $(shell cat .python-version)
.venv-arm/.installed: VERSION := 3.13
%/.installed: pyproject.toml .python-version | $(UV)
	PYENV_VERSION=$(VERSION) $(UV) venv --allow-existing --python $(VERSION) $*
	$(UV) pip install --python $* --compile-bytecode --editable ".[dev]"
	touch $@
