# Every target sets up what it needs, in .venv and in pybstan's cache.

BASE_PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
PYTHON := $(VENV)/bin/python
READY := $(VENV)/.ready
DEV := $(VENV)/.dev
SEED ?= 1

.PHONY: help setup test slow-tests lint format docs wheel check-wheel check-install oldest-cmdstan bench timings calibration methods ep robustness notes coverage exports clean

help:
	@echo 'make demo         fit a real data set and write its report'
	@echo 'make test         run the tests (lint, format, check-install and check-wheel go with it)'
	@echo 'make wheel        build a Linux wheel with the compiled programs, in dist/'
	@echo 'make docs         build the reference of every call, in output/docs/'
	@echo 'make fits         rebuild the worked examples (fit-NAME for one)'
	@echo 'make paper        redraw the figures of Dedecius and Ettler'
	@echo 'Long studies: slow-tests, bench, timings, calibration, methods, ep, robustness, notes, coverage, exports, oldest-cmdstan'

$(READY): pyproject.toml
	$(BASE_PYTHON) -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --editable .
	touch $@

$(DEV): $(READY)
	$(PYTHON) -m pip install --quiet --editable '.[dev]'
	touch $@

setup: $(READY)
	$(PYTHON) -m pybstan setup

test: $(DEV) setup
	$(PYTHON) -m pytest -q -n auto --maxprocesses 8 --dist worksteal $(TESTS)

slow-tests: $(DEV) setup
	$(PYTHON) -m pytest -q -n auto --maxprocesses 8 --dist worksteal -m slow

lint: $(DEV)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(VENV)/bin/lint-imports --no-cache

format: $(DEV)
	$(PYTHON) -m ruff format
	$(PYTHON) -m ruff check --fix

docs: $(DEV)
	$(PYTHON) -m release.reference output/docs

# auditwheel looks for patchelf on the PATH.
wheel: $(DEV)
	PATH="$(abspath $(VENV))/bin:$$PATH" $(PYTHON) -m release.wheel

check-wheel: wheel
	bash .ci/check-wheel $(PYTHON)

check-install: $(DEV)
	bash .ci/check-install $(PYTHON)

# The oldest CmdStan that pybstan takes. It compiles the programs that the chosen TESTS need.
OLDEST := output/cmdstan-2.37

$(OLDEST)/bin/cmdstan/makefile:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(OLDEST)" -c conda-forge cmdstan=2.37

oldest-cmdstan: $(DEV) $(OLDEST)/bin/cmdstan/makefile
	CMDSTAN="$(CURDIR)/$(OLDEST)/bin/cmdstan" $(PYTHON) -m pytest -q $(TESTS)

# The peers live under output/, outside the package's dependencies. They need micromamba.
PEERS := output/peers

$(PEERS)/r/lib/R/library/glmmTMB:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(PEERS)/r" -c conda-forge r-brms r-glmmtmb r-jsonlite

$(PEERS)/bambi/bin/python:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(PEERS)/bambi" -c conda-forge python=$(shell cat .python-version) pip
	$@ -m pip install --quiet bambi nutpie

bench: $(DEV) $(PEERS)/r/lib/R/library/glmmTMB $(PEERS)/bambi/bin/python
	$(PYTHON) -m benchmarks.point_estimates --seed $(SEED) --rscript $(PEERS)/r/bin/Rscript
	$(PYTHON) -m benchmarks.peers --seed $(SEED) $(ARGS) \
		--rscript $(PEERS)/r/bin/Rscript --python $(PEERS)/bambi/bin/python

timings: $(DEV) setup
	$(PYTHON) -m benchmarks.plain_stan --seed $(SEED)
	$(PYTHON) -m benchmarks.features --seed $(SEED)
	$(PYTHON) -m benchmarks.scaling --seed $(SEED)
	$(PYTHON) -m benchmarks.cluster

calibration: $(DEV)
	$(PYTHON) -m benchmarks.calibration $(ARGS)
	$(PYTHON) -m benchmarks.surrogates --seed $(SEED)

methods: $(DEV)
	$(PYTHON) -m benchmarks.methods $(ARGS)

ep: $(DEV) setup
	$(PYTHON) -m benchmarks.ep_agreement --seed $(SEED) $(ARGS)
	$(PYTHON) -m benchmarks.ep_cluster --seed $(SEED)

robustness: $(DEV)
	$(PYTHON) -m benchmarks.groups
	$(PYTHON) -m benchmarks.random_models $(ARGS)
	$(PYTHON) -m benchmarks.untidy $(UNTIDY_ARGS)
	$(PYTHON) -m benchmarks.random_models --term thresholds --models 100 --first-seed 9000
	$(PYTHON) -m benchmarks.random_models --term series --models 100 --first-seed 9000
	$(PYTHON) -m benchmarks.random_models --term smooths --models 100 --first-seed 9000

notes: $(DEV)
	$(PYTHON) -m benchmarks.notes $(ARGS)

coverage: $(DEV)
	$(PYTHON) -m benchmarks.coverage $(ARGS)
	$(PYTHON) -m benchmarks.smooth_bands $(ARGS)
	$(PYTHON) -m benchmarks.forecasts $(ARGS)
	$(PYTHON) -m benchmarks.flood_regions $(ARGS)

exports: $(DEV) setup
	$(PYTHON) -m pytest -q -n auto --maxprocesses 8 --dist worksteal -m matrix tests/export

clean:
	rm -rf output dist

include examples/fits.mk
