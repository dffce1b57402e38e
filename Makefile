PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONSTRAINTS ?= constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS)
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-slow test-oldest gpu-check lint baselines baselines-tuning baselines-report

run: $(VENV)/.installed
	$(BIN)/python -m bench run --suite discrete $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest $(PARALLEL) $(ARGS)

test-slow: $(VENV)/.installed-dev
	$(BIN)/python -m pytest $(PARALLEL) -m 'slow or drill' $(ARGS)

# The tests, with each lower bound of pyproject.toml as a pin. It needs Python 3.11.
test-oldest: build/oldest.txt
	$(MAKE) test VENV=build/oldest CONSTRAINTS=$<

build/oldest.txt: pyproject.toml
	mkdir -p build
	grep -oE '"[a-z][^" ]*>=[0-9.]+"' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > $@

gpu-check: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

TRAIN_BASELINES := $(BIN)/python -m bench run --out results/baselines --no-report
# One cohort size for all, so that suites which share a row also share its result.
TRAIN_SUITE := $(TRAIN_BASELINES) --cohort-size 10 --suite

baselines: $(VENV)/.installed-dev
	$(BIN)/python -m bench time --out results/baselines
	$(TRAIN_BASELINES) --suite bench/suites/published/published.toml
	$(TRAIN_SUITE) discrete --algo '*' --seeds 10
	$(TRAIN_SUITE) continuous --algo '*' --seeds 10
	$(TRAIN_SUITE) gridworld --seeds 10
	for suite in exploration skills arcade augmentation crafting selfplay imitation teaching; do \
		$(TRAIN_SUITE) $$suite || exit; \
	done
	$(TRAIN_SUITE) arcade --algo mdqn --algo rainbow
	$(TRAIN_SUITE) latent --env acrobot --env catch
	$(TRAIN_SUITE) latent --env sokoban --env unseen-mazes --env slalom --seeds 10
	$(TRAIN_SUITE) frontier --seeds 10
	$(TRAIN_SUITE) frontier --seeds 20 --algo ppo --algo rainbow --algo ppo-lru
	$(TRAIN_SUITE) frontier-control --seeds 10
	$(TRAIN_SUITE) frontier-control --seeds 20 --algo ppo --algo simba
	$(TRAIN_BASELINES) --suite minigrid --seeds 5 --cohort-size 5
	$(TRAIN_BASELINES) --suite mujoco --seeds 5 --cohort-size 5
	$(TRAIN_BASELINES) --suite minatar --seeds 5 --cohort-size 5 --algo random --algo ppo --algo pqn

baselines-tuning: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.tune_baselines $(ARGS)

baselines-report: $(VENV)/.installed
	$(BIN)/python -m bench report results/baselines --brief

# Python 3.11's own pip cannot match torch's pin of cuda-toolkit with numba-cuda's range of it.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=24'

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) --editable '.[dev,atari,cluster,gpu,minari,minatar,minigrid,mujoco,onnx,sb3,tensorboard,tune]'
	touch $@ $(VENV)/.installed
