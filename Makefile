# MPI=system|conda|wheel chooses the MPI; ARGS goes to the study or to pytest.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/$(if $(MPI),mpi-$(MPI),ready)

# A study starts hundreds of short processes, which would each compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup test test-slow manual site lint format bench validate reference lock

run: $(READY)
	@$(BIN)/joulefront run $(ARGS)

setup: $(READY)

$(READY): envs/requirements.txt envs/mpich.txt scripts/setup.py
	@$(PYTHON) scripts/setup.py $(VENV) $(MPI)

PYTEST = $(BIN)/python -m pytest
# ARGS may select tests of one kind only.
OR_NONE = $(if $(ARGS),|| test $$? = 5)

# Many tests wait for sensors or for Slurm, so more workers than cores still pay.
test: $(READY)
	$(PYTEST) -m "not slow and not alone and not manual" --numprocesses=3 --dist=worksteal $(ARGS)

test-slow: $(READY)
	$(PYTEST) -m alone $(ARGS) $(OR_NONE)
	$(PYTEST) -m "slow and not alone and not manual" --numprocesses=4 --dist=worksteal $(ARGS) $(OR_NONE)

manual: $(READY)
	$(PYTEST) -m manual --numprocesses=2 tests/test_doc_commands.py $(ARGS)

# The manual as a searchable site, in build/site. A broken link or anchor fails it.
site: $(READY)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python build/site-tools
	$(BIN)/uv pip install --quiet --python build/site-tools --requirement envs/docs.txt
	build/site-tools/bin/mkdocs build

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile workflow/rules

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)

# Long Monte Carlo chains, against published values.
validate: $(READY)
	$(BIN)/python -m validate $(ARGS)

# The schemas and reference pages, from the models; and the pins of new public names.
reference: $(READY)
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.public

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 \
	--generate-hashes --no-header --no-annotate

lock: $(READY)
	$(COMPILE) pyproject.toml --extra dev --output-file envs/requirements.txt $(ARGS)
	echo mpich | $(COMPILE) - --output-file envs/mpich.txt $(ARGS)
