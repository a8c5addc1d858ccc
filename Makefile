PYTHON ?= python3
BIN := .venv/bin
DATA ?= .cache/data
SLOW := $(BIN)/pytest -q -m slow
STUBS := clients/python
TRAINING := .cache/training-venv
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11

# Stubs check the runtime's version, so they come from the oldest release that the client supports.
PROTOC := $(BIN)/uv tool run --quiet --python $(BIN)/python --from grpcio-tools==1.71.0 \
	--with mypy-protobuf==3.6.0 python -m grpc_tools.protoc

# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve test lint stubs lock classifier bench quality chaos chaos-short \
	test-clients test-browser test-deploy test-gateway test-limits test-models test-package test-pgbouncer

demo: .venv/.service  ## Play a long support conversation and show what Keepline makes of it
	@$(BIN)/keepline demo

serve: .venv/.service  ## Run the service, on an embedded Postgres unless KEEPLINE_DATABASE_URL is set
	$(BIN)/keepline serve

test: .venv/.dev  ## Run the tests, on real Postgres through real gRPC
	$(BIN)/pytest -q -n 2 --dist loadfile

test-clients: .venv/.dev  ## Long agent runs, the TypeScript client, MCP over stdio and the Go example (needs Node 20 and Go)
	$(SLOW) tests/clients tests/doors

test-browser: .venv/.dev  ## The inspector in headless Chromium (needs chromium)
	$(SLOW) tests/web

test-deploy: .venv/.dev  ## The compose file, alerts, dashboard and grpcurl (needs micromamba and apt)
	tests/deploy/with-tools.sh $(SLOW) tests/deploy tests/test_docs.py

test-gateway: .venv/.dev  ## Four SDKs for 200 turns through the gateway, and 200 streams at once (needs Node 20)
	$(SLOW) tests/gateway

test-limits: .venv/.dev  ## Inputs at each limit and ten times past it, outages, restarts and the slower commands
	$(SLOW) tests/service tests/cli

test-models: .venv/.bench  ## The worker and recall against llama.cpp and the local embedding model (needs micromamba)
	tests/real_models/setup.sh
	$(SLOW) -s tests/real_models

test-package: .venv/.dev  ## Install from a wheel and from git, and the client alone
	$(SLOW) tests/test_package.py

test-pgbouncer: .venv/.dev  ## The tests on Debian's Postgres 15, without pgvector, through PgBouncer
	tests/deploy/with-postgres.sh --pgbouncer $(BIN)/pytest -q -n 2 --dist loadfile

chaos: .venv/.dev  ## Kill servers, workers and Postgres under load; CHAOS_SEED picks the run
	$(SLOW) -s tests/chaos/test_chaos.py::test_full

chaos-short: .venv/.dev
	$(SLOW) -s tests/chaos/test_chaos.py::test_short

bench: .venv/.bench  ## Speed beside the peers; DATA is the folder of public data sets
	for name in speed large_result streams recall_speed wide; do \
		$(BIN)/python -m bench.$$name --data "$(DATA)" || exit; done
	$(BIN)/python -m bench.user_sessions
	$(BIN)/python -m bench.finding

quality: .venv/.bench  ## What survives in the context, beside the peers
	for name in context_quality long_sessions recall_quality long_memory fact_quality rule_quality token_counts; do \
		$(BIN)/python -m bench.$$name --data "$(DATA)" || exit; done

classifier: $(TRAINING)/.installed  ## Train the sentence classifier on the examples in training/ (downloads PyTorch and a model)
	PYTHONPATH=service $(TRAINING)/bin/python -m training.train

lint: .venv/.dev  ## Check style, types, import order and the proto
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint proto

stubs: .venv/.dev  ## Generate the Python and TypeScript stubs from the proto
	$(PROTOC) -Iproto --python_out=$(STUBS) --grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) \
		--mypy_grpc_out=quiet:$(STUBS) proto/keepline/v1/memory.proto
	cd clients/typescript && npm ci --silent && npm run --silent generate

lock: .venv/.dev  ## Pin the dependencies in pyproject.toml, with hashes and without URLs
	$(LOCK) pyproject.toml --all-extras --group dev --group bench -o requirements/bench.txt
	$(LOCK) pyproject.toml --extra tokenizers --extra otel --group dev -c requirements/bench.txt -o requirements/dev.txt
	$(LOCK) pyproject.toml -c requirements/bench.txt -o requirements/service.txt
	$(LOCK) pyproject.toml --group training -c requirements/service.txt -o requirements/training.txt

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Keepline needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Training has a venv of its own, because transformers needs an older tokenizers than the tests use.
$(TRAINING)/.installed: requirements/training.txt | .venv/pyvenv.cfg
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --require-hashes --no-deps -r $<
	@touch $@

.PRECIOUS: .venv/.%
.venv/.%: requirements/%.txt | .venv/pyvenv.cfg
	@echo "Installing $< into .venv"
	@$(PIP) --require-hashes --no-deps -r $<
	@$(PIP) --no-deps --editable .
	@touch $@
