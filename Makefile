# Needs make, git and Python. uv is fetched into .tools, and everything else into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test lint benchmark benchmark-ppo

install: $(INSTALLED)

run: install
	$(BIN)/lerobot-bottle run --env.type=bottle_lift $(ARGS)

test: lint
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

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

$(INSTALLED): pyproject.toml | $(UV)
	$(UV) venv --allow-existing .venv
	$(UV) pip install --python .venv --compile-bytecode --editable ".[dev]"
	touch $@
