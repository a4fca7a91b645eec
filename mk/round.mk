# One round, or one branch of its merge tree: the steps in `span`, such as 1-100, are run and merged.

# $(call groups,1 2 ... 70) is 1-32 33-64 65-70. learning/rounds.py builds the same tree, by its FAN_IN.
ends = $(firstword $(subst -, ,$1))-$(lastword $(subst -, ,$1))
groups = $(if $1,$(call ends,$(wordlist 1,32,$1)) $(call groups,$(wordlist 33,$(words $1),$1)))
# $(call branches,LIST) groups the list again and again, until it has at most 32 words.
branches = $(if $(word 33,$1),$(call branches,$(call groups,$1)),$1)

parts := $(call branches,$(call numbers,$(firstword $(subst -, ,$(span))),$(lastword $(subst -, ,$(span)))))
change := $(train)/change.$(round)
changes := $(parts:%=$(change).%)

.PRECIOUS: $(MAKECMDGOALS) $(changes)

# The merge removes the changes that it has taken in.
$(MAKECMDGOALS): | $(changes)
	$(merge_job)

$(changes): $(change).%:
ifeq ($(findstring -,$(parts)),)
	$(call job,train-mp)
else
# With a make for each branch, its merge starts while other branches still train.
	+$(on_master) $(MAKE) $(call rules_of,round) round=$(round) span=$* $@
endif
