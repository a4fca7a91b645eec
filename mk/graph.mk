# The graph of one run. It is made inside WORK, so every target has a plain name whatever WORK is called:
#
#   split -> survey and prepare each shard -> schema -> [ train each shard -> merge ] x ITER -> model
#
# The driver asks for one goal at a time, since each result decides what comes next: the totals say how many ranges of
# keys there are, and a round says whether another is wanted.
#
#   totalled   the prepared shards and their totals     dealt      each shard's weights from the state of `round`
#   indexed    the schema                               solved     all the rounds that a solver has left
#   trained    the state of `round`, from the last      finished   the model of `round`, and its scores on TEST

# The driver sets these variables from its plan. The defaults serve `make -n` before anything is set up.
#
#   round, scored_round                the goal's round; and one to score on DEV meanwhile, or empty
#   SHARD, steps                       how many shards there are, and how many training jobs a round has
#   sections, schema_ranges, ranges    into how many jobs the split, the schema, and a merge or the model divide
#   held_out                           the shards that are prepared and scored, but not trained on
#   needs_survey                       `yes`, or empty
#   split, data, schema, train         the folders
#   features, model, dev, test         how those files' names start; the last two may be empty
SHARD := 10
steps := $(SHARD)
sections := 1
schema_ranges := 1
ranges := 1
split := split
data := data
schema := schema
train := train
features := schema
model := model
PERCEPTRON_TOOLS ?= bin/
PERCEPTRON_PLAN ?= plan

# A folder is named after all that decides its contents, and a job's output appears whole or not at all. So a file that
# exists is right, and only the missing ones get a rule. Those are phony: make then consults no clock, deletes nothing
# on Ctrl-C, and never asks for a name that is not there yet, which a shared file system would remember.
there := $(wildcard $(addsuffix /*,$(split) $(data) $(schema) $(train)))
missing = $(filter-out $(there),$1)

training_shards := $(filter-out $(held_out),$(call numbers,1,$(SHARD)))
last_count := $(split)/count.$(sections)
counts := $(call missing,$(filter-out $(last_count),$(addprefix $(split)/count.,$(call numbers,1,$(sections)))))
pieces := $(call missing,$(call divided,$(split)/pieces,$(sections)))
surveys := $(call missing,$(if $(needs_survey),$(training_shards:%=$(data)/survey.%)))
types := $(call missing,$(if $(needs_survey),$(data)/types))
shards := $(call missing,$(addprefix $(data)/shard.,$(call numbers,1,$(SHARD))))
totals := $(call missing,$(schema)/totals)
schemas := $(call missing,$(call divided,$(schema)/$(features),$(schema_ranges)))

all_steps := $(if $(filter-out 0,$(round)),$(call numbers,1,$(steps)))
change := $(train)/change.$(round)
changes := $(call missing,$(all_steps:%=$(change).%))
group_merges := $(call missing,$(addprefix $(change).,$(sort $(call all_groups,$(all_steps)))))
states := $(call missing,$(call divided,$(train)/state.$(round),$(ranges)))
weights := $(call missing,$(call divided,$(train)/weights.$(round),$(ranges)))
dev_scores := $(call missing,$(if $(scored_round),$(train)/$(dev).$(scored_round)))
models := $(call missing,$(call divided,$(train)/$(model).$(round),$(ranges)))
test_scores := $(call missing,$(if $(test),$(train)/$(test).$(round)))

.PHONY: totalled indexed trained dealt solved finished all_counts all_pieces all_changes $(train)/solve
.PHONY: $(counts) $(pieces) $(surveys) $(types) $(shards) $(totals) $(schemas)
.PHONY: $(changes) $(group_merges) $(states) $(weights) $(dev_scores) $(models) $(test_scores)

totalled: $(shards) $(totals)
indexed: $(schemas)
trained: $(dev_scores) $(states)
dealt: $(dev_scores) $(weights)
solved: $(train)/solve
finished: $(models) $(test_scores)

# Where many jobs wait for many others, a name between them keeps the graph small.
all_counts: $(counts)
all_pieces: $(pieces)

$(counts):
	$(call job,split-train)

$(pieces): all_counts
	$(call job,split-train)

# A table's column types and scales need all its rows.
$(surveys): all_pieces
	$(call job,split-train)

$(types): $(surveys)
	$(merge_job)

$(shards): all_pieces $(types)
	$(call job,split-train)

$(totals): $(shards) $(types)
	$(merge_job)

$(schemas) $(weights) $(models):
	$(merge_job)

$(changes):
	$(call job,train-mp)

# The merge of a range takes a little of every change. A merge of all keys takes at most 32 changes, so they form a tree.
taken_in = $(call missing,$(addprefix $(change).,$(call branches,$1)))
all_changes: $(if $(filter 1,$(ranges)),$(call taken_in,$(all_steps)),$(changes))

$(states): all_changes
	$(merge_job)

# One job runs all the rounds that are left, and writes each one's state and score as it goes.
$(train)/solve:
	$(call ranked_job,train-mp)

$(dev_scores): $(if $(filter $(round),$(scored_round)),$(states))
	$(call job,eval-mp)

$(test_scores):
	$(call job,eval-mp)

.SECONDEXPANSION:
$(group_merges): $(change).%: $$(call taken_in,$$(call numbers_in,$$*))
	$(merge_job)
