# Each target does all the set-up that it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# A test waits for about half of its time, so it takes this many at once to keep two cores busy.
WORKERS ?= 5
PARALLEL := -n $(WORKERS) --dist=worksteal
LINUX_ONLY := $(if $(filter Linux,$(shell uname)),bwrap:bubblewrap ssh:openssh-client)

.PHONY: demo test test-rest lint test-agents test-drift test-macos-paths test-tmux test-bounds test-podman simulate chaos starved killed bench programs

demo: .venv/installed
	@scripts/need-programs tmux
	@$(BIN)/agent-mesh demo

# The ordinary suite has two parts. tests/support/parts.py has the rule.
test: lint programs
	$(BIN)/pytest $(PARALLEL) --part=first

test-rest: .venv/installed-dev programs
	$(BIN)/pytest $(PARALLEL) --part=rest

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# claude, codex and pi; ALL=1 adds the eight others that can be installed.
test-agents: .venv/installed-dev programs
	@scripts/need-programs ip:iproute2 npm
	$(BIN)/python -m tests.agents.install $(if $(ALL),--all)
	$(BIN)/python -m tests.agents.run $(PARALLEL) $(if $(ALL),--all)

# A six-month-old and the latest release of claude, codex, pi and gemini. RELEASE=codex@0.155.1 tests that one instead.
test-drift: .venv/installed-dev programs
	@scripts/need-programs ip:iproute2 npm
	$(BIN)/python -m tests.agents.install $(if $(RELEASE),--release=$(RELEASE),--drift)
	$(BIN)/python -m tests.agents.run -n 2 tests/agents/drift $(if $(RELEASE),--release=$(RELEASE),--drift)

# The ordinary suite on Linux, with the code for macOS in use and a sandbox's denials imitated.
test-macos-paths: .venv/installed-dev programs
	$(BIN)/python -m tests.macos $(PARALLEL)

# MESSAGES=20000 is a short run.
simulate: .venv/installed-dev
	$(BIN)/python -m tests.simulation.planted
	$(BIN)/python -m tests.simulation $(if $(MESSAGES),--messages=$(MESSAGES))

chaos: .venv/installed-dev programs
	$(BIN)/python -m tests.chaos
	$(if $(LINUX_ONLY),$(BIN)/python -m tests.chaos.links)

starved: .venv/installed-dev programs
	@scripts/need-programs ip:iproute2 npm
	$(BIN)/python -m tests.agents.install
	$(BIN)/python -m tests.agents.starved

killed: .venv/installed-dev programs
	@scripts/need-programs ip:iproute2 npm
	$(BIN)/python -m tests.agents.install
	$(BIN)/python -m tests.agents.killed

# SECTIONS="latency burst" runs only those.
bench: .venv/installed-dev programs
	@scripts/need-programs ip:iproute2
	$(BIN)/python -m tests.agents.install
	$(BIN)/python -m benchmarks.install
	$(BIN)/python -m benchmarks $(SECTIONS)

# The tmux tests again, on the oldest and newest tmux that are supported.
test-tmux: .venv/installed-dev programs
	scripts/test-tmux.sh $(PARALLEL)

# The tests again, on the newest Python, with each dependency at its lower bound.
test-bounds: programs
	scripts/test-bounds.sh $(PARALLEL)

test-podman: .venv/installed-dev programs
	@scripts/need-programs podman runc busybox:busybox-static
	$(BIN)/pytest tests/podman

programs:
	@scripts/need-programs tmux zsh fish git git-crypt git-lfs ps:procps less vi:vim $(LINUX_ONLY)
	@scripts/need-sshd

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need-programs ensurepip:python3-venv
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch .venv/installed $@
