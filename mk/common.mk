# Lists of numbers and of files, made without starting a process. It is run after engines.mk and before graph.mk, all
# three named by -f: an `include` would need -I, whose folder would be expanded if it had a $ in its name.

digits := 0 1 2 3 4 5 6 7 8 9
times_ten = $(foreach number,$1,$(addprefix $(number),$(digits)))
ones := 1 2 3 4 5 6 7 8 9
tens := $(call times_ten,$(ones))
hundreds := $(call times_ten,$(tens))
thousands = $(call times_ten,$(hundreds))

# $(call numbers,3,6) is 3 4 5 6, and so is $(call numbers_in,3-6).
numbers = $(if $(filter-out 0,$2),$(wordlist $1,$2,$(ones) $(tens) $(hundreds) \
    $(if $(word $2,$(ones) $(tens) $(hundreds)),,$(thousands))))
numbers_in = $(call numbers,$(firstword $(subst -, ,$1)),$(lastword $(subst -, ,$1)))

# $(call divided,state.3,2) is state.3.1 state.3.2, and $(call divided,state.3,1) is just state.3.
divided = $(if $(filter 1,$2),$1,$(addprefix $1.,$(call numbers,1,$2)))

# $(call groups,1 2 ... 70) is 1-32 33-64 65-70. learning/rounds.py builds the same tree, by its FAN_IN.
ends = $(firstword $(subst -, ,$1))-$(lastword $(subst -, ,$1))
groups = $(if $1,$(call ends,$(wordlist 1,32,$1)) $(call groups,$(wordlist 33,$(words $1),$1)))
# $(call branches,LIST) groups the list again and again, until it has at most 32 words.
branches = $(if $(word 33,$1),$(call branches,$(call groups,$1)),$1)
# $(call all_groups,LIST) is every group that is made on the way.
all_groups = $(if $(word 33,$1),$(call groups,$1) $(call all_groups,$(call groups,$1)))
