# Every target sets up .venv on first use. `make help` lists them.

PYTHON ?= python3
BIN := .venv/bin
RPLAB := $(BIN)/rplab
INSTALLED := .venv/installed
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# Settings come from make's command line only, and reach the shell as quoted text.
given = $(if $(filter command line,$(origin $1)),$(value $1))
quote = '$(subst ','\'',$(if $(filter ~/%,$(firstword $1)),$(HOME)$(patsubst ~%,%,$1),$1))'
argument = $(if $(call given,$1),$(call quote,$(call given,$1)))
options = $(strip $(foreach name,$1,$(if $(call given,$(name)),--$(name) $(call argument,$(name)))))
STUDY := seeds jobs device out
MAKEOVERRIDES =

.PHONY: help setup libraries engine kernels simulate campaign evaluate benchmark cil-eval gnn-eval transfer-eval model test lint bench

help:
	@echo 'make simulate attack=vn   one run, and what its attack did  [engine nodes topology duration seed scenario csc out]'
	@echo 'make evaluate train=runs  any models, trained and tested    [test saved models by $(STUDY)]'
	@echo 'make benchmark            continual learners, ranked        [data stream models strategies memory orders jobs device out]'
	@echo 'make cil-eval             the RPL study and its report      [data models attacks strategy $(STUDY)]'
	@echo 'make gnn-eval             the EL-GNN study                  [cic unsw methods $(STUDY)]'
	@echo 'make transfer-eval        the TTL-IDS study                 [source target methods $(STUDY)]'
	@echo 'make campaign             a folder of runs                  [file engine jobs out]'
	@echo 'make bench                every command timed beside its peer [only quick]'
	@echo 'make model                rebuilds the model that ships     [only]'
	@echo 'make test, make lint      the checks'
	@echo 'Pass any other option as args="...". For every command, see $(RPLAB) --help.'

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py constraints.txt $(wildcard rplab/simulations/embedded/stack/*.py)
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "rplab needs Python 3.11 or newer. Name one with PYTHON=...")'
	@echo 'Setting up .venv. This takes a few minutes, once.' >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(PIP) --no-compile 'setuptools>=77' mypy numba platformdirs >&2
	@$(MAKE) --no-print-directory --jobs 3 libraries engine kernels >&2
	@touch $@

# The three slow parts of the set-up, which run side by side.
libraries:
	@RPLAB_INTERPRET=1 $(PIP) --no-compile --no-build-isolation --editable '.[dev]'
	@# pip would compile on one core, and include the libraries' own tests.
	@$(BIN)/python -m compileall -qq -j 0 -x '/(tests|plotly)/' rplab .venv/lib || true

engine:
	@$(BIN)/python setup.py --quiet build_ext --inplace

kernels:
	@$(BIN)/python -m rplab.cli.compiling

simulate: $(INSTALLED)
	@run=$$($(RPLAB) simulate $(call argument,scenario) $(call options,attack engine nodes topology duration seed csc out) $(args)) \
		&& $(RPLAB) report "$$run"

campaign: $(INSTALLED)
	@$(RPLAB) campaign $(call argument,file) $(call options,engine jobs out) $(args)

evaluate: $(INSTALLED)
	@$(RPLAB) evaluate $(call options,train test saved models by $(STUDY)) $(args)

benchmark: $(INSTALLED)
	@$(RPLAB) benchmark $(call argument,data) $(call options,stream models strategies memory orders jobs device out) $(args)

cil-eval: $(INSTALLED)
	@$(RPLAB) cil-eval $(call argument,data) $(call options,models attacks strategy $(STUDY)) $(args)

gnn-eval: $(INSTALLED)
	@$(RPLAB) gnn-eval $(call options,cic unsw methods $(STUDY)) $(args)

transfer-eval: $(INSTALLED)
	@$(RPLAB) transfer-eval $(call options,source target methods $(STUDY)) $(args)

model: $(INSTALLED)
	@$(BIN)/python -m rplab.experiments.shipping $(call argument,only)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(args)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	@$(BIN)/python benchmarks/commands.py $(call options,only) $(if $(call given,quick),--quick) $(args)
	@$(if $(call given,only)$(call given,quick),,for part in flows attention jobs scale; do \
		echo; echo "benchmarks/$$part.py"; $(BIN)/python -u benchmarks/$$part.py || exit; done)
