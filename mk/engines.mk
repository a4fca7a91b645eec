# What lets one set of recipes run under plain make, `gxpc make` and Slurm. GXP replaces SHELL, and neither the
# environment nor PATH reaches its workers: so SHELL is never set, and a job is one command with absolute paths.

MAKEFLAGS += --no-builtin-rules --no-print-directory

# $(call quote,TEXT) is one word for the shell.
override quote = '$(subst ','\'',$1)'
override dry_run := $(findstring n,$(filter-out -%,$(firstword $(MAKEFLAGS))))
# A recipe line that starts with this is not sent to a GXP worker. Elsewhere it is empty.
override on_master = $(GXP_MAKE_LOCAL_EXEC)

# $(call job,TOOL) makes the target. The plan and the target's name say all that the job needs to know.
override command = $(value PERCEPTRON_TOOLS)$1 --plan=$(value PERCEPTRON_PLAN) --output=$@
override job = $(value PERCEPTRON_LAUNCHER) $(command)
# MPI's launcher places its own ranks.
override ranked_job = $(if $(value PERCEPTRON_RANK_LAUNCHER),$(on_master) $(value PERCEPTRON_RANK_LAUNCHER) $(command),$(job))
# A merge goes only to the hosts of MERGE_ON.
override merge_job = $(value PERCEPTRON_MERGE_LAUNCHER) $(call command,merge-mp) $(value PERCEPTRON_MERGE_AFFINITY)
