# The targets that train. Each calls the driver, which checks the variables, plans the run, and runs make on a
# Makefile of its jobs. variables.mk is read before this file.
#
# GXP replaces SHELL, and neither the environment nor PATH reaches its workers: so SHELL is never set.

ifneq ($(filter 3.% 4.0 4.0.% 4.1 4.1.% 4.2,$(MAKE_VERSION)),)
$(error GNU Make 4.2.1 or later is needed, and this is $(MAKE_VERSION). Install a newer one: `conda install -c conda-forge make`, or `brew install make` and run gmake)
endif

MAKEFLAGS += --no-builtin-rules --no-print-directory

# $(call quote,TEXT) is one word for the shell.
override quote = '$(subst ','\'',$1)'
override dry_run := $(findstring n,$(filter-out -%,$(firstword $(MAKEFLAGS))))
# A recipe line that starts with this is not sent to a GXP worker. Elsewhere it is empty.
override on_master = $(GXP_MAKE_LOCAL_EXEC)

override python := $(call quote,$(if $(checkout),$(checkout).venv/bin/python,$(value PERCEPTRON_PYTHON)))
# `make -n` prints the driver's line above the jobs. In any other shell, it must then do nothing.
override driver = $(on_master) $(if $(dry_run),test -z "$$PERCEPTRON_MAKE" ||) exec $(python) -E -P $(if $(dry_run),-B) -m perceptron --parent $$PPID --target
export PERCEPTRON_MAKE := $(MAKE)

.DEFAULT_GOAL := all
.PHONY: all plan status report clean help setup

# `make -n` runs this line too, and the driver then prints the jobs.
all:
	+@$(or $(without_driver),$(driver) all)

# `make -j clean all` cleans first.
all: $(filter clean,$(firstword $(MAKECMDGOALS)))

# `make -j all report` reports last.
report: $(filter all,$(MAKECMDGOALS))

plan status report clean:
	@$(driver) $@

# Listing the variables needs no kernels, so a checkout that is not set up does it with the system's Python.
override any_python = $(if $(checkout),cd $(call quote,$(checkout)) && $(if $(ready),.venv/bin/python,$(PYTHON)),$(python) -P)

help:
	@$(on_master) printf '%s\n' 'make [TARGET] [VARIABLE=value ...]' '' \
	    '  all (default)  train           report  write report.html about the latest run' \
	    '  status  show the runs in WORK  clean   remove them, or those with the variables given' \
	    '  plan    write a Makefile of all the jobs that are left, and run none' $(more_targets) ''
	@$(on_master) $(any_python) -E -B -m perceptron.run.variables

setup:
