# A checkout builds its own .venv, on the master, before any job starts.

PYTHON := python3
override ready := $(wildcard $(from_checkout).venv/kernels.stamp)
override bootstrap = $(on_master) $(if $(ready),$(python) -IS,$(PYTHON) -I) $(call quote,$(checkout)mk/bootstrap.py)

all status report clean: setup

setup:
	@$(bootstrap)

# With no INPUT, train on the example corpus.
override example := $(if $(filter INPUT,$(given)),,$(checkout)data/corpora/turkish)
ifneq ($(example),)
export PERCEPTRON_EXAMPLE := $(example)
all: data-turkish
endif

# The driver needs .venv and the input, which `make -n` must not make. The graph can print its jobs without it.
override without_driver :=
ifneq ($(dry_run),)
ifeq ($(and $(ready),$(if $(example),$(wildcard $(from_checkout)data/corpora/turkish),given)),)
override value_or_ten = $(call quote,$(if $(filter $1,$(given)),$(value $1),10))
override graph = $(MAKE) $(foreach name,engines common graph,-f $(call quote,$(checkout)mk/$(name).mk)) \
    -s SHARD=$(call value_or_ten,SHARD) scored_round= held_out= needs_survey= test=
override without_driver = $(on_master) $(graph) totalled indexed && \
    for round in $$(seq 0 $(call value_or_ten,ITER)); do $(graph) round=$$round trained; done && \
    $(graph) round=$(call value_or_ten,ITER) finished
endif
endif
