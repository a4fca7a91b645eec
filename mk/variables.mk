# Hands the command line's variables to the driver; perceptron/run/variables.py declares them. Only the command line
# sets them, so that a TYPE or INPUT that happens to be in the environment is not taken for one.

override for_make_and_setup := MAKE% GXP_% SHELL PYTHON CC CFLAGS LDFLAGS CORPORA BENCH FUZZ%
override given := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))
override given := $(filter-out $(for_make_and_setup),$(given))

# Values go through the environment, unexpanded, so no shell or second make reads them as code.
# Both $ and make's own $$ give one dollar sign.
override define forward
export override $1 := $$(subst $$$$$$$$,$$$$,$$(value $1))
export PERCEPTRON_$1 := $$($1)
endef
$(foreach name,$(given),$(eval $(call forward,$(name))))
export PERCEPTRON_GIVEN := $(given)
MAKEOVERRIDES :=

# Here it names the folder that holds WORK, which may not exist yet.
ifneq ($(filter TMPDIR,$(given)),)
unexport TMPDIR
endif
