# Needs only Python 3.10 to 3.13, make and a package index. All else is installed into this folder.
PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
EXTRAS := local,crewai,llamaindex,camel,langgraph,strands,pydantic-ai,mcp,cdk
# The OpenAI Agents SDK cannot share an environment with CrewAI or CAMEL.
OPENAI := .venv-openai/bin
OPENAI_EXTRAS := local,openai-agents
COMMA := ,
# The tests start many processes, each of which would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest pytest-openai install install-openai lint deploy

demo: .venv/demo.stamp
	@$(BIN)/memcroft demo

# Many tests wait on a process or an install, so the type check and three workers share two cores.
test: install install-openai
	@$(MAKE) --no-print-directory -j 2 lint pytest typescript pytest-openai

pytest: install
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -q

# Installs its own Node, and the package's development dependencies.
.PHONY: typescript
typescript: install
	$(BIN)/pytest -q tests/adapters/typescript/package.py

pytest-openai: install-openai
	$(OPENAI)/pytest -q -p no:cacheprovider tests/adapters/conformance tests/adapters/openai_agents

install: .venv/all.stamp

install-openai: .venv-openai/all.stamp

# Pydantic AI is not installed on Python 3.10.
lint: install install-openai
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $$($(BIN)/python -c 'import sys; print("--exclude pydantic_ai" * (sys.version_info < (3, 11)))')
	$(BIN)/mypy --python-executable $(OPENAI)/python --cache-dir .mypy_cache/openai adapters/memcroft_openai_agents/*.py
	$(BIN)/lint-imports

deploy: install
	npx --yes aws-cdk@2.1149.0 deploy $(ARGS)

# Checks too slow for `make test`
.PHONY: fuzz test-upgrade test-schedules test-oldest test-installs

fuzz: install
	$(BIN)/python -m tests.lambdas.fuzz

test-upgrade: install
	$(BIN)/pytest -q tests/infra/upgrade.py

test-schedules: install
	SCHEDULES=100000 $(BIN)/pytest -q -s tests/core/test_interleaving.py

# The oldest frameworks that pyproject.toml allows, and the oldest template engine that LlamaIndex does.
# Strands needs a newer MCP SDK than Memcroft's server does, so that is changed last.
test-oldest: | $(UV)
	$(UV) venv -q --clear --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv-oldest
	$(UV) pip install -q --python .venv-oldest/bin/python -e ".[local,llamaindex,camel,langgraph,strands,pydantic-ai]" \
		llama-index-core==0.13.0 banks==2.3.0 camel-ai==0.2.90 langchain==1.3.0 langgraph==1.2.0 strands-agents==1.65.0 \
		"pydantic-ai-slim==2.84.0; python_version >= '3.11'" \
		anthropic langgraph-checkpoint-aws ministack==1.5.33 pytest pytest-asyncio pytest-timeout
	.venv-oldest/bin/pytest -q $(addprefix tests/adapters/,agents conformance llamaindex camel langgraph strands pydantic_ai) \
		-k "not published_table" $(ARGS)
	$(UV) pip install -q --python .venv-oldest/bin/python mcp==1.20.0
	.venv-oldest/bin/pytest -q tests/adapters/mcp/test_server.py

# PYTHONS names the interpreters, such as "python3.10 python3.13".
test-installs: install
	$(BIN)/python -m tests.support.installs $(PYTHONS)

# Generated files
.PHONY: constraints openapi reference

constraints: $(UV)
	$(UV) pip compile -q pyproject.toml $(addprefix --extra ,$(subst $(COMMA), ,$(EXTRAS))) --group dev --group bench \
		--universal --python-version 3.10 --no-header --no-annotate -o constraints.txt
	$(UV) pip compile -q pyproject.toml $(addprefix --extra ,$(subst $(COMMA), ,$(OPENAI_EXTRAS))) --group dev-openai \
		--universal --python-version 3.10 --no-header --no-annotate -o constraints-openai.txt

openapi: install
	$(BIN)/python -m memcroft_lambdas.openapi > docs/openapi.json
	$(BIN)/python -m scripts.typescript_types

reference: install install-openai
	$(BIN)/python -m scripts.reference
	$(OPENAI)/python -m scripts.reference

# Benchmarks
.PHONY: bench-lambda-cpu bench-recall bench-recall-cost bench-adapters bench-requests bench-local bench-cost \
	bench-contention bench-load bench-scale bench-facts bench-extraction bench-crewai bench-import bench-async \
	bench-langgraph bench-secrets bench-topics bench-migration bench-briefing bench-actions bench-periods

bench-periods: .venv/bench.stamp
	$(BIN)/python -m benchmarks.periods --held-out $(ARGS)

bench-actions: install
	$(BIN)/python -m benchmarks.actions --held-out

bench-briefing: install
	$(BIN)/python -m benchmarks.briefing $(ARGS)

bench-migration: install
	$(BIN)/python -m benchmarks.migration $(ARGS)

bench-secrets: install
	$(BIN)/python -m benchmarks.secret_patterns --held-out $(ARGS)

bench-topics: install
	$(BIN)/python -m benchmarks.topics --held-out

bench-lambda-cpu: install
	$(BIN)/python -m benchmarks.lambda_cpu

bench-recall: .venv/bench.stamp
	$(BIN)/python -m benchmarks.recall $(ARGS)

bench-recall-cost: install
	$(BIN)/python -m benchmarks.recall_cost $(ARGS)

bench-adapters: install
	$(BIN)/python -m benchmarks.adapters
	$(BIN)/python -m benchmarks.long_session

bench-async: install
	$(BIN)/python -m benchmarks.async_client

bench-requests: install
	$(BIN)/python -m benchmarks.request_counts

bench-local: install
	$(BIN)/python -m benchmarks.large_space $(ARGS)

bench-cost: install
	$(BIN)/python -m benchmarks.cost $(ARGS)

bench-contention: install
	$(BIN)/python -m benchmarks.contention

bench-load: install
	$(BIN)/python -m benchmarks.load $(ARGS)

bench-scale: install
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-facts: install
	$(BIN)/python -m benchmarks.facts $(LOCOMO)

bench-extraction: .venv/demo.stamp
	$(BIN)/python -m benchmarks.extraction $(EXTRACTOR)

bench-crewai: install
	$(BIN)/python -m benchmarks.crewai $(ARGS)

bench-langgraph: install
	$(BIN)/python -m benchmarks.langgraph_store

bench-import: install
	$(BIN)/python -m benchmarks.importing $(ARGS)

# Environments

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install -q uv

$(BIN)/python: | $(UV)
	$(UV) venv -q --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv

.venv/demo.stamp: pyproject.toml constraints.txt | $(BIN)/python $(UV)
	$(UV) pip install -q --python $(BIN)/python -c constraints.txt -e ".[local]"
	@touch $@

.venv/all.stamp: pyproject.toml constraints.txt | $(BIN)/python $(UV)
	$(UV) pip install -q --python $(BIN)/python -c constraints.txt -e ".[$(EXTRAS)]" --group dev
	@touch $@

.venv-openai/all.stamp: pyproject.toml constraints-openai.txt | $(UV)
	$(UV) venv -q --allow-existing --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv-openai
	$(UV) pip install -q --python $(OPENAI)/python -c constraints-openai.txt -e ".[$(OPENAI_EXTRAS)]" --group dev-openai
	@touch $@

.venv/bench.stamp: .venv/demo.stamp
	$(UV) pip install -q --python $(BIN)/python -c constraints.txt --group bench
	@touch $@
