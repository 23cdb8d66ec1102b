# Each target installs what it needs into .venv, at the versions in requirements.lock.
# Pass options on with ARGS, as in: make test ARGS="-k replay"

BIN := .venv/bin
PEER_LOCK := benchmarks/peers/dj-stripe.lock
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode
LOCK := $(BIN)/uv pip compile $(ARGS) --quiet --universal --python-version 3.11 \
	--no-header --no-annotate --output-file

.PHONY: help demo test lint format bench drill lock

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile

demo: .venv/has-product ## Run Hookkeeper beside a simulated shop; ARGS=--rq adds Redis
	@$(BIN)/hookkeeper demo $(ARGS)

test: .venv/has-dev ## Run the tests, on real PostgreSQL, Redis, nginx and Chromium
	@$(BIN)/python -m scripts.install_programs postgres redis chromium nginx
	$(BIN)/pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal $(ARGS)

lint: .venv/has-dev ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/has-dev ## Fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/has-dev .venv/has-dj-stripe ## Measure speed beside the peers; ARGS=--help lists the options
	@$(BIN)/python -m scripts.install_programs postgres redis
	$(BIN)/python -m benchmarks $(ARGS)

drill: .venv/has-dev ## Send 100,000 deliveries through crashes and outages, then audit them
	@$(BIN)/python -m scripts.install_programs postgres redis
	$(BIN)/python -m tests.drill $(ARGS)

lock: | $(BIN)/uv ## Pin new dependencies; ARGS=--upgrade moves the others too
	$(LOCK) requirements.lock pyproject.toml --all-extras --group dev --group oracles
	$(LOCK) $(PEER_LOCK) --group dj-stripe

$(BIN)/uv:
	@scripts/create-venv

.venv/has-product: PACKAGES = --editable .
.venv/has-dev: PACKAGES = --editable '.[postgres]' --group dev --group oracles
.venv/has-product .venv/has-dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --constraints requirements.lock $(PACKAGES)
	@touch $@

.venv/has-dj-stripe: $(PEER_LOCK) | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/dj-stripe
	$(INSTALL) --python .venv/dj-stripe/bin/python --requirements $(PEER_LOCK)
	@touch $@
