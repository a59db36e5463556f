PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The folder of public data (libsvm/, nist-strd/, circles/, tables/); see docs/architecture.md.
DATA ?= $(SPARSEBENCH_TEST_DATA)
SUITES ?=
BENCH_MEMORY_KB ?= 16000000

.PHONY: demo test lint bench baselines schema

demo: $(VENV)/.base
	$(BIN)/sparsebench run configs/demo.yaml

test: $(VENV)/.dev
	SPARSEBENCH_TEST_DATA="$(DATA)" OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A forced BLAS kernel would slow every solver that uses one.
bench: $(VENV)/.bench
	@test -d "$(DATA)/libsvm" || { echo "set DATA to the folder of public data" >&2; exit 2; }
	ln -sfn "$(abspath $(DATA))/libsvm" benchmarks/configs/data
	ulimit -v $(BENCH_MEMORY_KB); env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 SPARSEBENCH_DATA="$(abspath $(DATA))/libsvm" \
		$(BIN)/python -m benchmarks $(SUITES)

baselines: $(VENV)/.base
	for config in tests/gate/*.yaml; do \
		$(BIN)/sparsebench run $$config --no-plot --force \
			--out results/baselines/$$(basename $$config .yaml) || exit; \
	done

schema: $(VENV)/.base
	$(BIN)/sparsebench schema > configs/schema.json

$(VENV)/.base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@

# SPAMS and glmnet have no wheel for some platforms; the benchmark then leaves them out.
$(VENV)/.bench: $(VENV)/.base
	$(BIN)/python -m pip install -q -e '.[bench]'
	-$(BIN)/python -m pip install -q spams-bin
	-$(BIN)/python -m pip install -q python-glmnet
	touch $@
