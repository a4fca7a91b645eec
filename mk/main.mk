# The targets that train. The driver checks the settings, names the run's folders after what decides their
# contents, takes the lock, and runs graph.mk there. engines.mk and settings.mk are read before this file.

ifneq ($(filter 3.% 4.0 4.0.% 4.1 4.1.% 4.2,$(MAKE_VERSION)),)
$(error GNU Make 4.2.1 or later is needed, and this is $(MAKE_VERSION). Install a newer one: `conda install -c conda-forge make`, or `brew install make` and run gmake)
endif

override python := $(call quote,$(if $(checkout),$(checkout).venv/bin/python,$(value PERCEPTRON_PYTHON)))
override driver = $(on_master) exec $(python) -E -P $(if $(dry_run),-B) -m perceptron --parent $$PPID --target
export PERCEPTRON_MAKE := $(MAKE)

.DEFAULT_GOAL := all
.PHONY: all status report clean help setup

# `make -n` runs this line too, and the driver then has the graph print its jobs.
all:
	+@$(or $(without_driver),$(driver) all)

# `make -j clean all` cleans first.
all: $(filter clean,$(firstword $(MAKECMDGOALS)))

# `make -j all report` reports last.
report: $(filter all,$(MAKECMDGOALS))

status report clean:
	@$(driver) $@

# Listing the types needs no kernels, so a checkout that is not set up does it with the system's Python.
override any_python = $(if $(checkout),cd $(call quote,$(checkout)) && $(if $(ready),.venv/bin/python,$(PYTHON)),$(python) -P)

help:
	@$(on_master) printf '%s\n' 'make [TARGET] [VARIABLE=value ...]' '' \
	    '  all (default)  train           report  write report.html about the latest run' \
	    '  status  show the runs in WORK  clean   remove them, or those with the variables given' $(more_targets) ''
	@$(on_master) sed -n 's/^## /  /p' $(call quote,$(if $(checkout),$(checkout)mk,$(value PERCEPTRON_RULES))/settings.mk)
	@$(on_master) $(any_python) -E -B -m perceptron.registry

setup:
