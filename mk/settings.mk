# The user's variables, which `make help` prints from the ## lines. Only the command line sets them, so
# that a TYPE or INPUT that happens to be in the environment is not taken for one.

## INPUT      a file, folder or glob; plain, gz, bz2, xz, zst or zip (default: the example corpus)
## OUTPUT     the model (output.TYPE)
## TYPE       the learner (mp); they are listed below
## SHARD ITER how many shards (10), and rounds at most (10)
## TEMPLATE   feature templates for sequences (built in); LABEL: their column to learn
## LEXICON    gazetteers, word clusters or word vectors, as files between commas
## FORMULA    a table's label and features, such as 'late ~ origin*dest + C(month)'
## COLUMNS    names for the columns, such as _,word,label; WEIGHT: a table's column of row weights
## DEV        a file, or a share of INPUT such as 10%: scored each round, and the best round is kept
## PATIENCE   stop after this many rounds with no gain on DEV
## FOLDS      cross-validate; SWEEP: try every combination of learner flags, as in 'c=0.1,1 l1=0,1'
## TEST       scored once, at the end
## INIT       a model to continue from
## OPTS       the learner's own flags: see train-mp --type TYPE --help
## FORMAT     the input's format (from the file); ENCODING: its encoding (utf-8)
## DIALECT    how its files are laid out (from each file), such as 'separator=tab quote=none'
## MIN_COUNT  drop features seen less often (1); MIX: adaptive or uniform; SEED: of all choices (0)
## WORK       the cache of runs (work); KEEP=all keeps every round there, not just the best and last
## RETRIES    how often a job that is killed or fails to start is tried again (2); V=1 shows each job
## SHOW       the form of make status: full, table or json
## RUN        a launcher put before every job; MERGE_ON: the hosts that may run merges
## RANKS      MPI ranks for tron and lbfgs (1); MPIEXEC: their launcher (mpiexec)
override settings := INPUT OUTPUT TYPE SHARD ITER TEMPLATE LABEL DEV PATIENCE TEST INIT OPTS FORMAT ENCODING \
            DIALECT LEXICON FORMULA COLUMNS WEIGHT MIN_COUNT MIX SEED WORK V RUN MERGE_ON RANKS MPIEXEC KEEP RETRIES \
            FOLDS SWEEP SHOW

override given := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))

# Values reach the driver through the environment, unexpanded, so no shell or second make reads them as code.
# Both $ and make's own $$ give one dollar sign.
override as_text = $(subst $$$$,$$,$(value $1))
override define forward
unexport $1
export PERCEPTRON_$1 := $$(call as_text,$1)
endef
$(foreach name,$(filter $(settings) TMPDIR,$(given)),$(eval $(call forward,$(name))))
export PERCEPTRON_GIVEN := $(given)
export PERCEPTRON_SETTINGS := $(settings)
MAKEOVERRIDES :=
