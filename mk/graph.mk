# The graph of one run. It is made inside WORK, so every target has a plain name whatever WORK is called:
#
#   split -> survey and prepare each shard -> schema -> [ train each shard -> merge ] x ITER -> model
#
# A folder is named after all that decides its contents, and a job's output appears whole or not at all. So a
# file that exists is right: every prerequisite is order-only, and no clock is ever consulted.

# The driver sets these variables from its plan. The defaults serve `make -n` before anything is set up.
#
#   SHARD, ITER                  how many shards, and how many rounds at most
#   steps                        how many training jobs a round has
#   held_out                     the shards that are scored and not trained on
#   split, data, schema, train   the folders
#   model, dev, test             how those files' names start, in the train folder; the last two may be empty
#   stop                         the file that says that no further round is wanted
#   has_solver, needs_survey, may_end_early   `yes`, or empty
SHARD ?= 10
ITER ?= 10
export steps ?= $(SHARD)
split ?= split
data ?= data
schema ?= schema
export train ?= train
model ?= model
export PERCEPTRON_TOOLS ?= bin/
export PERCEPTRON_PLAN ?= plan

shards := $(filter-out $(held_out),$(call numbers,1,$(SHARD)))
rounds := $(call numbers,1,$(ITER))

.PHONY: prepared trained

# Make would delete the output of a job that is interrupted just after writing it.
.PRECIOUS: $(shards:%=$(data)/survey.%) $(data)/types $(shards:%=$(data)/shard.%)
.PRECIOUS: $(addprefix $(train)/state.,0 $(rounds)) $(train)/dev-% $(train)/$(model).% $(train)/$(or $(test),test).%

trained: $(rounds:%=$(train)/state.%) $(if $(dev),$(rounds:%=$(train)/$(dev).%))
prepared: $(schema)/schema

$(split)/pieces:
	$(call job,split-train)

# A table's column types and scales need all its rows.
$(shards:%=$(data)/survey.%): $(data)/survey.%: | $(split)/pieces
	$(call job,split-train)

$(data)/types: | $(shards:%=$(data)/survey.%)
	$(merge_job)

$(shards:%=$(data)/shard.%): $(data)/shard.%: | $(split)/pieces $(if $(needs_survey),$(data)/types)
	$(call job,split-train)

$(schema)/schema: | $(shards:%=$(data)/shard.%)
	$(merge_job)

$(train)/state.0: | $(schema)/schema
	$(merge_job)

ifneq ($(has_solver),)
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
	+$(call unless_stopped,$(on_master) $(MAKE) $(call rules_of,round) round=$* span=1-$(steps) $@)

# A round is scored while the next one trains, unless the run may end there. So $(call before,R), which is what
# must be there before the round after R, is R's state and perhaps its scores.
before = $(train)/state.$1 $(if $(and $(dev),$(may_end_early)),$(train)/$(dev).$(filter-out 0,$1))
$(foreach round,$(rounds),$(eval \
    $(train)/state.$(round): | $(filter-out %.,$(call before,$(word $(round),0 $(rounds))))))

$(train)/dev-%: | $(schema)/schema
	$(call unless_stopped,$(call job,eval-mp))
$(foreach round,$(if $(dev),$(rounds)),$(eval $(train)/$(dev).$(round): | $(train)/state.$(round)))
endif

$(train)/$(model).%: | $(train)/state.%
	$(merge_job)

$(train)/$(or $(test),test).%: | $(train)/$(model).%
	$(call job,eval-mp)
