# Tests, checks and benchmarks. Those that need public corpora find them in CORPORA, and skip without them.

more_targets := '  setup  test  lint  bench  test-cluster    data-NAME  get a corpus: see data/corpora.mk'
in_checkout = $(on_master) cd $(call quote,$(checkout)) && $(if $(CORPORA),CORPORA=$(call quote,$(call absolute,$(CORPORA))))
absolute = $(if $(filter /%,$(firstword $1)),,$(CURDIR)/)$1

.PHONY: test lint bench test-cluster

test:
	@$(bootstrap) test
	@$(in_checkout) .venv/bin/python -m pytest -q -n auto

test-cluster:
	@$(bootstrap) test
	@$(in_checkout) .venv/bin/python -m pytest -v tests/cluster

lint:
	@$(bootstrap) lint test
	@$(in_checkout) .venv/bin/ruff check && .venv/bin/ruff format --check && .venv/bin/mypy && .venv/bin/lint-imports --no-logo

# BENCH names the benchmarks to run; docs/performance.md lists them.
bench:
	@$(bootstrap) bench
	@$(in_checkout) .venv/bin/python -m tests.bench $(BENCH)
