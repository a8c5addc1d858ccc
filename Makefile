PYTHON ?= python3
BIN := .venv/bin
STUBS := clients/python
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11

# Stubs check the runtime's version, so they come from the oldest release that the client supports.
PROTOC := $(BIN)/uv tool run --quiet --python $(BIN)/python --from grpcio-tools==1.71.0 \
	--with mypy-protobuf==3.6.0 python -m grpc_tools.protoc

.PHONY: demo serve test lint stubs lock

demo: .venv/.service  ## Play a long support conversation and show what Keepline makes of it
	@$(BIN)/keepline demo

serve: .venv/.service  ## Run the service, on an embedded Postgres unless KEEPLINE_DATABASE_URL is set
	$(BIN)/keepline serve

test: .venv/.dev  ## Run the tests, on real Postgres through real gRPC
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/.dev  ## Check style, types, import order and the proto
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint proto

stubs: .venv/.dev  ## Generate the Python stubs from the proto
	$(PROTOC) -Iproto --python_out=$(STUBS) --grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) \
		--mypy_grpc_out=quiet:$(STUBS) proto/keepline/v1/memory.proto

lock: .venv/.dev  ## Pin the dependencies in pyproject.toml, with hashes and without URLs
	$(LOCK) pyproject.toml --all-extras --group dev --group bench -o requirements/bench.txt
	$(LOCK) pyproject.toml --extra tokenizers --extra otel --group dev -c requirements/bench.txt -o requirements/dev.txt
	$(LOCK) pyproject.toml -c requirements/bench.txt -o requirements/service.txt

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Keepline needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.%: requirements/%.txt | .venv/pyvenv.cfg
	@echo "Installing $< into .venv"
	@$(PIP) --require-hashes --no-deps -r $<
	@$(PIP) --no-deps --editable .
	@touch $@
