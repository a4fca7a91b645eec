# What graph.mk and round.mk share. Each is run after engines.mk and this file, all three named by -f: an
# `include` would need -I, whose folder reaches sub-makes in MAKEFLAGS, where a $ in its name is expanded.

# $(call rules_of,round) is the flags that run round.mk.
rules_of = $(foreach name,engines common $1,-f $(call quote,$(value PERCEPTRON_RULES)/$(name).mk))

# Counting, without starting a process.
digits := 0 1 2 3 4 5 6 7 8 9
times_ten = $(foreach number,$1,$(addprefix $(number),$(digits)))
ones := 1 2 3 4 5 6 7 8 9
tens := $(call times_ten,$(ones))
hundreds := $(call times_ten,$(tens))
thousands = $(call times_ten,$(hundreds))

# $(call numbers,3,6) is 3 4 5 6.
numbers = $(wordlist $1,$2,$(ones) $(tens) $(hundreds) $(if $(word $2,$(ones) $(tens) $(hundreds)),,$(thousands)))
