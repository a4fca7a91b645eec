# Counting without starting a process.

digits := 0 1 2 3 4 5 6 7 8 9
times_ten = $(foreach number,$1,$(addprefix $(number),$(digits)))
ones := 1 2 3 4 5 6 7 8 9
tens := $(call times_ten,$(ones))
hundreds := $(call times_ten,$(tens))
thousands = $(call times_ten,$(hundreds))

# $(call numbers,3,6) is 3 4 5 6.
numbers = $(wordlist $1,$2,$(ones) $(tens) $(hundreds) $(if $(word $2,$(ones) $(tens) $(hundreds)),,$(thousands)))
