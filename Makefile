PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# These targets set the machine up: as root, they install the Debian packages that are missing.
export FERRYMAN_INSTALL_PACKAGES ?= 1

.PHONY: demo test lowest lint faults bench programs

demo: $(VENV)/.dev
	$(BIN)/python -m examples.demo

# The tests mostly wait for servers, so three processes suit even two cores.
# They start hundreds of programs, which would each compile the source again where Python may not cache bytecode.
test: programs
	$(BIN)/python -m compileall -q ferryman actors tools
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile $(ARGS)

lowest: programs
	$(BIN)/python .ci/lowest $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

faults: programs
	$(BIN)/python -m tools.faults $(ARGS)

bench: programs
	$(BIN)/python -m tools.benchmarks $(ARGS)

programs: $(VENV)/.test
	$(BIN)/python -m tools.servers.install

# A stamp for each extra, so that it is installed again only when pyproject.toml changes.
$(VENV)/.dev $(VENV)/.test: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ferryman needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
