# The graph of one run. It is made inside WORK, so every target has a plain name whatever WORK is called:
#
#   split -> survey and prepare each shard -> schema -> [ train each shard -> merge ] x ITER -> model
#
# A folder is named after all that decides its contents, and a job's output appears whole or not at all. So a
# file that exists is right: every prerequisite is order-only, and no clock is ever consulted.

# The driver sets these. The defaults serve `make -n` before anything is set up.
SHARD ?= 10
ITER ?= 10
split ?= split
data ?= data
schema ?= schema
export train ?= train
export JOBS ?= $(SHARD)
export PERCEPTRON_TOOLS ?= bin/
export PERCEPTRON_PLAN ?= plan

shards := $(call numbers,1,$(SHARD))
rounds := $(call numbers,1,$(ITER))

.PHONY: prepared trained

# Make would delete the output of a job that is interrupted just after writing it.
.PRECIOUS: $(shards:%=$(data)/survey.%) $(data)/types $(shards:%=$(data)/shard.%)
.PRECIOUS: $(addprefix $(train)/state.,0 $(rounds)) $(train)/dev-% $(train)/model.% $(train)/$(or $(test),test).%

trained: $(rounds:%=$(train)/state.%) $(if $(dev),$(rounds:%=$(train)/$(dev).%))
prepared: $(schema)/schema

$(split)/pieces:
	$(call job,split-train)

# A table's column types and scales need all its rows.
$(shards:%=$(data)/survey.%): $(data)/survey.%: | $(split)/pieces
	$(call job,split-train)

$(data)/types: | $(shards:%=$(data)/survey.%)
	$(call merge_job)

$(shards:%=$(data)/shard.%): $(data)/shard.%: | $(split)/pieces $(if $(surveyed),$(data)/types)
	$(call job,split-train)

$(schema)/schema: | $(shards:%=$(data)/shard.%)
	$(call merge_job)

$(train)/state.0: | $(schema)/schema
	$(call merge_job)

ifneq ($(solves),)
# One job runs all the rounds that are left, and writes each one's state and score as it goes.
trained: $(train)/solve
$(rounds:%=$(train)/state.%) $(if $(dev),$(rounds:%=$(train)/$(dev).%)): ;

$(train)/solve: | $(train)/state.0
	$(call ranked_job,train-mp)
else
# The job that sees convergence, or the end of PATIENCE, writes this file. Later rounds then start no process.
unless_stopped = $(if $(realpath $(stop)),,$1)

# A round is a make of its own, so that its per-shard files are wanted only while its state is missing.
$(rounds:%=$(train)/state.%): $(train)/state.%:
	+$(call unless_stopped,$(on_master) $(MAKE) $(call rules_of,round) \
	    round=$* init=$(train)/state.$(word $*,0 $(rounds)) span=1-$(JOBS) $@)

# A round is scored while the next one trains, unless the run may end there.
before = $(train)/state.$1 $(if $(and $(dev),$(may_end_early)),$(train)/$(dev).$(filter-out 0,$1))
$(foreach round,$(rounds),$(eval \
    $(train)/state.$(round): | $(filter-out %.,$(call before,$(word $(round),0 $(rounds))))))

$(train)/dev-%: | $(schema)/schema
	$(call unless_stopped,$(call job,eval-mp))
$(foreach round,$(if $(dev),$(rounds)),$(eval $(train)/$(dev).$(round): | $(train)/state.$(round)))
endif

$(train)/model.%: | $(train)/state.%
	$(call merge_job)

$(train)/$(or $(test),test).%: | $(train)/model.%
	$(call job,eval-mp)
