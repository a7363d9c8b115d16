PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: bench browser bytecode demo docs lint lint-page office test test-lowest test-page

demo: bytecode
	$(BIN)/taskfit demo

test: test-page $(VENV)/installed-dev $(VENV)/next-tokenizers browser office bytecode
	$(BIN)/python -m pytest --numprocesses 2

# pip compiles the libraries, but not an editable package. Where PYTHONDONTWRITEBYTECODE is set,
# every process would compile it again.
bytecode: $(VENV)/installed
	$(BIN)/python -m compileall -q src

# The page's test uses a Chromium on the PATH, or else the one that Playwright fetches.
browser: $(VENV)/installed-dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq \
			&& apt-get install -qq --no-install-recommends chromium >/dev/null; } \
		|| $(BIN)/python -m playwright install chromium

# A test opens our workbooks in LibreOffice.
office:
	@command -v soffice \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq \
			&& apt-get install -qq --no-install-recommends libreoffice-calc >/dev/null; } \
		|| echo "Install LibreOffice: without soffice on the PATH, its tests are skipped."

# An export must also run on the tokenizers that a fresh install brings, which transformers refuses.
$(VENV)/next-tokenizers: | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --no-deps --target $@ "tokenizers>=1,<2"

# The tools that check the page's JavaScript. Users need none of them.
node_modules/installed: package-lock.json
	@command -v npm \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq \
			&& apt-get install -qq --no-install-recommends nodejs npm >/dev/null; } \
		|| { echo "Install Node.js 20 or later, with npm." >&2; exit 2; }
	npm ci --no-audit --no-fund
	touch $@

test-page: node_modules/installed
	node --test tests/page/*.test.js

# The page's types are made from the server's models, so a renamed key fails here.
lint-page: $(VENV)/installed-dev node_modules/installed
	mkdir -p build/page
	$(BIN)/python tests/page/api_schema.py > build/page/api.json
	npx json2ts build/page/api.json build/page/api.d.ts --unreachableDefinitions \
		--no-additionalProperties --no-unknownAny --bannerComment "export as namespace Api;"
	npx tsc
	npx biome ci --error-on-warnings

lint: lint-page $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build --strict --site-dir build/site

# The table of speed and memory, on standard output. PARTS picks some of it, and BENCH_FLAGS takes
# the other options of bench.py. Each rival's libraries lie in a folder of their own.
RIVALS ?= build/rivals

bench: $(VENV)/installed-dev bytecode $(RIVALS)/onnx/installed $(RIVALS)/setfit/installed
	@test -n "$(SUITE)" || { echo "Name the suite's folder: make bench SUITE=FOLDER" >&2; exit 2; }
	@$(BIN)/python benchmarks/product/bench.py "$(SUITE)" --rivals "$(RIVALS)" \
		$(if $(PARTS),--parts $(PARTS)) $(BENCH_FLAGS)

$(RIVALS)/%/installed: benchmarks/product/speed/%.txt | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(@D) --requirement $<
	touch $@

# The quick tests, on the lowest version of each library that pyproject.toml allows. Where the
# lowest torch comes only as a CUDA build of several GB, TORCH=torch==X picks another.
LOWEST = .venv-lowest
LOWEST_BIN = $(LOWEST)/$(notdir $(BIN))
FLOORS = grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed -e 's/"//' -e 's/>=/==/'
QUICK_TESTS = tests/released tests/storage tests/tables tests/metrics \
	tests/backbones/test_pooling.py tests/backbones/test_token_states.py \
	tests/runtimes/test_token_states.py

test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(FLOORS) $(if $(TORCH),| sed 's/^torch==.*/$(TORCH)/') > $(LOWEST)/floors.txt
	$(LOWEST_BIN)/python -m pip install --quiet --constraint $(LOWEST)/floors.txt --editable ".[test]"
	$(LOWEST_BIN)/python -m pytest -W ignore::DeprecationWarning -W ignore::FutureWarning $(QUICK_TESTS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(INSTALL) ".[dev]"
	touch $@
