# A checkout builds its own .venv, on the master, before any job starts.

PYTHON := python3
ready := $(wildcard $(from_checkout).venv/kernels.stamp)
bootstrap = $(on_master) $(if $(ready),$(python) -IS,$(PYTHON) -I) $(call quote,$(checkout)mk/bootstrap.py)

all status report clean: setup

setup:
	@$(bootstrap)

# With no INPUT, train on the example corpus.
example := $(if $(filter INPUT,$(given)),,$(checkout)data/corpora/turkish)
ifneq ($(example),)
export PERCEPTRON_EXAMPLE := $(example)
all: data-turkish
endif

# The driver needs .venv and the input, which `make -n` must not make. The graph can print its jobs without it.
ifneq ($(dry_run),)
ifeq ($(and $(ready),$(if $(example),$(wildcard $(from_checkout)data/corpora/turkish),given)),)
without_driver = $(on_master) PERCEPTRON_RULES=$(call quote,$(checkout)mk) $(MAKE) \
    $(foreach name,engines common graph,-f $(call quote,$(checkout)mk/$(name).mk)) \
    $(foreach name,$(filter SHARD ITER,$(given)),$(call quote,$(name)=$(value $(name))))
endif
endif
