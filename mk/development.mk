# Tests, checks and benchmarks. Those that need public corpora find them in CORPORA, and skip without them.

more_targets := '  setup  test  test-long  test-sanitized  test-cluster  lint  fuzz  bench  dist' \
                '  data-NAME      get a corpus: see data/corpora.mk'
in_checkout = $(on_master) cd $(call quote,$(checkout)) && $(if $(CORPORA),export CORPORA=$(call quote,$(call absolute,$(CORPORA))) &&)
absolute = $(if $(filter /%,$(firstword $1)),,$(CURDIR)/)$1

.PHONY: test test-long test-sanitized test-cluster lint fuzz bench dist

# The tests fill the cores already, and memory that one frees serves the next.
test test-long:
	@$(bootstrap) kernels test
	@$(in_checkout) OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456 \
	    .venv/bin/python -m pytest -q -n auto --dist worksteal -m '$(if $(filter test,$@),not )long'

# The tests of the kernels and readers, under AddressSanitizer and UndefinedBehaviorSanitizer. `pythonpath=` keeps
# pytest from putting the ordinary package first, and `--capture=sys` from swallowing a sanitizer's report.
sanitized_tests := tests/core tests/data tests/models tests/fuzz \
                   $$(find tests -path '*kernel*.py' -name 'test_*' | grep -Ev '^tests/(core|data|models|fuzz)/' | sort)
test-sanitized:
	@$(bootstrap) kernels test
	@$(in_checkout) .venv/bin/python mk/instrument.py sanitized \
	    -m pytest -q -n auto -o pythonpath= --timeout=600 --capture=sys $(sanitized_tests)

test-cluster:
	@$(bootstrap) kernels test
	@$(in_checkout) .venv/bin/python -m pytest -v --timeout=1200 tests/cluster

lint:
	@$(bootstrap) kernels lint test
	@$(in_checkout) .venv/bin/ruff check && .venv/bin/ruff format --check && .venv/bin/mypy && .venv/bin/lint-imports --no-logo

# FUZZ names the targets to fuzz (by default all of tests/fuzz/targets.py), each for FUZZ_SECONDS.
FUZZ_SECONDS := 300
fuzz:
	@$(bootstrap) kernels test fuzz
	@$(in_checkout) .venv/bin/python mk/instrument.py fuzzing -m tests.fuzz --seconds $(FUZZ_SECONDS) $(FUZZ)

# BENCH names the benchmarks to run; docs/performance.md lists them.
bench:
	@$(bootstrap) kernels bench
	@$(in_checkout) .venv/bin/python -m tests.bench $(BENCH)

# The wheel is built from the sdist, which shows that to be whole. On Linux, auditwheel then checks it and gives it its tag.
dist:
	@$(bootstrap) without-kernels dist
	@$(in_checkout) rm -f dist/perceptron_mix-* && .venv/bin/python -m build --quiet
	@$(in_checkout) if [ "$$(uname)" = Linux ]; then \
	    PATH="$$PWD/.venv/bin:$$PATH" auditwheel repair --wheel-dir dist dist/*-linux_*.whl && rm dist/*-linux_*.whl; fi
