# A checkout builds its own .venv, on the master, before any job starts.

PYTHON := python3
override ready := $(wildcard $(from_checkout).venv/kernels.stamp)
override bootstrap = $(on_master) $(if $(ready),$(python) -IS,$(PYTHON) -I) $(call quote,$(checkout)mk/bootstrap.py)

# Unless a run may need others, or other hosts, it starts after the kernels of a tagger. The rest come on first use.
override needs_all_kernels := $(filter setup,$(MAKECMDGOALS))$(filter TYPE INIT RUN RANKS MPIEXEC,$(given))$(GXP_MAKE_LOCAL_EXEC)

all plan status report clean: setup

setup:
	@$(bootstrap) $(if $(needs_all_kernels),kernels) $(if $(and $(example),$(filter all plan,$(or $(MAKECMDGOALS),all))),example)

# With no INPUT, train on the example corpus.
override example := $(if $(filter INPUT,$(given)),,$(checkout)data/corpora/turkish)
ifneq ($(example),)
export PERCEPTRON_EXAMPLE := $(example)
all plan: data-turkish
endif

# The driver needs .venv and the input, which `make -n` must not make. The graph can print its jobs without it.
override without_driver :=
ifneq ($(dry_run),)
ifeq ($(and $(ready),$(if $(example),$(wildcard $(from_checkout)data/corpora/turkish),given)),)
override if_given = $(call quote,$(if $(filter $1,$(given)),$($1)))
override without_driver = $(on_master) $(any_python) -E -B -m perceptron.graph.makefile $(call if_given,SHARD) $(call if_given,ITER)
endif
endif
