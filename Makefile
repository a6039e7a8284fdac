# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
MAKEFLAGS += --jobs=2

.PHONY: demo test lint

demo: .venv/.intent
	$(BIN)/agentguard demo

test: lint .venv/.hosts
	$(BIN)/python -m compileall -q agentguard
	$(BIN)/pytest -q

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tested release of torch, where it has a wheel. Elsewhere, as on macOS 13, the extra takes an older one.
.venv/.intent: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0 || echo "Looking for another release of torch."
	$(BIN)/pip install -q -e ".[intent]"
	touch $@

.venv/.dev: .venv/.intent
	$(BIN)/pip install -q -e ".[all,dev]"
	touch $@

# The tests run a real Redis server and Chromium, and Codex, Gemini CLI, the DeepSeek tool runtime and the Vercel AI SDK on Node 20 or later.
.venv/.hosts:
	@command -v redis-server >/dev/null || (apt-get update -qq && apt-get install -y -qq --no-install-recommends redis-server) || \
		{ echo "Install redis-server (sudo apt-get install redis-server, or brew install redis)."; exit 1; }
	@command -v chromium >/dev/null || [ -x "$$CHROMIUM" ] || (apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium) || \
		{ echo "Install Chromium (sudo apt-get install chromium), or set CHROMIUM to a Chrome or Chromium."; exit 1; }
	cd tests/hooks && npm install --no-package-lock --no-audit --no-fund
	cd examples/typescript && npm install --no-package-lock --no-audit --no-fund
	mkdir -p .venv && touch $@
