# make SHARD=10 ITER=10                  set up, train on the example corpus, and score the model
# make INPUT=train.txt OUTPUT=my.mp      train on your own data
# make help                              every target and variable
#
# An installed `perceptron make` reads the first two files below. The rest is for a checkout.
# Their own variables say `override`, since a Makefile that calls this one passes down all that it was given.

# This file's folder, whose name may hold spaces, whichever folder make runs in.
override space := $() $()
override checkout := $(dir $(subst $(space),\<>,$(filter-out $(MAKEFILES),$(MAKEFILE_LIST))))
override from_checkout := $(subst <>,$(space),$(checkout))
override checkout := $(subst \<>,$(space),$(checkout))

include $(from_checkout)mk/variables.mk
include $(from_checkout)mk/targets.mk
include $(from_checkout)mk/setup.mk
include $(from_checkout)mk/development.mk
include $(from_checkout)data/corpora.mk
