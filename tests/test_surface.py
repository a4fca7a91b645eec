"""What users have been given, and may rely on. More may be added; nothing here may be removed, renamed or changed.

The tables were recorded from release 0.1.0. When a release adds to the surface, add that here too.
"""

import inspect
import json
import pkgutil
import re
import sys
import tomllib
from pathlib import Path

import netCDF4
import numpy as np
import pandas
import pytest
from safetensors import safe_open

import perceptron
from tests.cli.tools import call
from tests.support import ENVIRONMENT, ROOT, make_command, run, tagged_text, write

RELEASED = ROOT / "tests" / "models" / "released" / "1"

# make

TARGETS = "all status report clean help setup"
CHECKOUT_TARGETS = """test test-sanitized test-cluster lint fuzz bench
                      data-turkish data-ewt data-conll2000 data-a9a data-flights"""
VARIABLES = """INPUT OUTPUT TYPE SHARD ITER TEMPLATE LABEL FORMULA COLUMNS WEIGHT DEV PATIENCE TEST INIT OPTS FORMAT
               ENCODING MIN_COUNT MIX SEED WORK V RUN MERGE_ON RANKS MPIEXEC KEEP RETRIES DIALECT LEXICON
               FOLDS SWEEP SHOW LABEL_NAMES"""
# Accepted too, though `make help` does not list them.
OTHER_VARIABLES = "TMPDIR PYTHON CC CFLAGS LDFLAGS CORPORA BENCH"

# Each value of TYPE and --type, and the type that the model then has.
TYPES = {
    "mp": "mp",
    "logistic": "logistic",
    "regression": "regression",
    "tron": "tron",
    "lbfgs": "lbfgs",
    "forest": "forest",
    "kmeans": "kmeans",
    "fuzzy": "fuzzy",
    "pca": "pca",
    "kmeans+fuzzy+pca": "kmeans+fuzzy+pca",
    "PCA+KMeans": "kmeans+pca",
}
FORMATS = [
    "conll",
    "conllu",
    "jsonl",
    "spans",
    "crfsuite",
    "libsvm",
    "vw",
    "fasttext",
    "csv",
    "tsv",
    "parquet",
    "npy",
    "netcdf",
]
# The other flags whose value is one of a few words.
WORDS = {
    "--mix": "adaptive uniform",
    "--label": "lemma upos xpos feats head deprel deps misc",
    "--device": "cpu cuda",
}

# The tools. A flag is a switch, `--flag=` if it takes a value, or `--flag=DEFAULT`.

READING = "--input= --format= --encoding=utf-8 --dialect="
FEATURES = "--template= --lexicon= --label= --label-names= --formula= --columns= --weight="
FLAGS = {
    "split-train": f"{READING} {FEATURES} --prefix= --compress --compressed --shard=10 --seed=0",
    "train-mp": f"""{READING} {FEATURES} --output= --type=mp --init= --compressed --debug --iter=10 --seed=0
                    --mix=adaptive --min-count=1 --shard= --dev= --patience= --work= --mpi""",
    "merge-mp": "--dir= --prefix= --output= --init= --debug --mix=adaptive --weights= --type=",
    "predict-mp": f"""{READING} --model= --output= --scores --confidence --nbest= --keep= --columns= --bio --part=
                      --spans --hold --explain= --label-names=""",
    "eval-mp": f"{READING} --model= --json --errors= --columns= --bio --part= --label-names=",
    "dump-mp": "--model= --top= --part= --output= --compact --liblinear --summary --strengths",
}
DENSE_FLAGS = "--k=8 --components= --fuzzifier=2.0 --tol=0.0001 --scale --area-weights --device=cpu"
PENALTY_FLAGS = "--c=auto --l1=0.0 --l2=1.0 --bias= --cross= --remember="
EXACT_FLAGS = f"{PENALTY_FLAGS} --loss=logistic --class-weight= --standard-errors --max-iter=1000"
LEARNER_FLAGS = {
    "mp": "--bias= --class-weight= --bio --cross=",
    "logistic": f"{PENALTY_FLAGS} --class-weight= --pairs=",
    "regression": f"{PENALTY_FLAGS} --loss=squared --power=",
    "parser": "--beam=8",
    "joint": "",
    "fm": f"{PENALTY_FLAGS} --loss=logistic --factors=8",
    "tron": f"{EXACT_FLAGS} --tol=0.001 --prior=",
    "crf": "--c=auto --l2=1.0 --class-weight= --pairs= --bio",
    "lbfgs": f"{EXACT_FLAGS} --pairs= --bio --tol=1e-05",
    "forest": "--trees=500 --mtry= --min-leaf=1 --max-depth= --class-weight= --loss=gini",
    "kmeans": DENSE_FLAGS,
    "fuzzy": DENSE_FLAGS,
    "pca": DENSE_FLAGS,
    "kmeans+fuzzy+pca": DENSE_FLAGS,
}

# The keys of `eval-mp --json`, for some of the released models.
COUNTS = "precision recall f1 support found correct"
WITH_LABELS = "examples accuracy labels confusions unseen unlabelled"
JSON_KEYS = {
    "mp.conllu": WITH_LABELS,
    "mp.conll": f"{WITH_LABELS} {COUNTS}",
    "logistic.vw": f"{WITH_LABELS} log_loss auc constant_log_loss mean_predicted mean_observed reliability",
    "tron.csv": f"{WITH_LABELS} log_loss auc",
    "forest.csv": f"{WITH_LABELS} log_loss auc",
    "kmeans+fuzzy+pca.npy": "examples inertia fuzzy_objective explained_variance",
}

# The package

SCRIPTS = ["perceptron", *FLAGS]
EXTRAS = "tables estimators report netcdf cuda mpi"

# Python. Each public name, with its parameters.

SHARED = "n_shards=10, n_iter={}, n_jobs=-1, random_state=0"
ONE_ROUND = "n_shards=10, n_jobs=-1, random_state=0"
LINEAR = "bias=1.0, class_weight=None, min_count=1, mix='adaptive'"
SIGNATURES = {
    "load": "path, part=None",
    "Predictor": "path, part=None",
    "SequenceTagger": "*, template=None, bio=None, min_count=1, mix='adaptive', "
    + SHARED.format(10)
    + ", lexicon=None, class_weight=None, warm_start=False",
    "CRF": "algorithm=None, min_freq=None, all_possible_states=None, all_possible_transitions=None, c1=None, c2=None, "
    "max_iterations=None, *, n_shards=10, n_jobs=-1, random_state=0",
    "Perceptron": f"*, {LINEAR}, " + SHARED.format(10),
    "LogisticRegression": f"*, C=None, solver='mixing', tol=0.001, max_iter=1000, pairs=None, l1=None, l2=None, "
    f"{LINEAR.replace('bias=1.0', 'bias=None')}, " + SHARED.format(None),
    "LinearRegression": "*, loss='squared', C=None, l1=None, l2=None, solver='mixing', tol=0.001, max_iter=1000, "
    "bias=None, min_count=1, mix='adaptive', " + SHARED.format(None),
    "RandomForest": "n_estimators=500, *, max_features='sqrt', min_samples_leaf=1, max_depth=None, class_weight=None, "
    + ONE_ROUND,
    "KMeans": "n_clusters=8, *, init=None, tol=0.0001, device='cpu', " + SHARED.format(300),
    "FuzzyKMeans": "n_clusters=8, *, fuzzifier=2.0, init=None, tol=0.0001, device='cpu', " + SHARED.format(300),
    "PCA": "n_components=8, *, device='cpu', " + ONE_ROUND,
}

ESTIMATOR = {"save": "path", "get_params": "deep=True", "set_params": ""}
CLASSIFIER = ESTIMATOR | {
    "fit": "X, y=None, sample_weight=None",
    "predict": "X",
    "score": "X, y=None, sample_weight=None",
}
TRANSFORMER = ESTIMATOR | {
    "fit": "X, y=None",
    "transform": "X",
    "fit_transform": "X, y=None",
    "score": "X, y=None",
    "get_feature_names_out": "input_features=None",
    "set_output": "*, transform=None",
}
CLUSTERER = TRANSFORMER | {"predict": "X", "fit_predict": "X, y=None"}
TAGGER = ESTIMATOR | {"fit": "X, y, X_dev=None, y_dev=None", "predict": "X", "predict_marginals": "X", "score": "X, y"}
METHODS = {
    "SequenceTagger": TAGGER,
    "CRF": TAGGER | {"predict_single": "xseq", "predict_marginals_single": "xseq"},
    "Perceptron": CLASSIFIER | {"decision_function": "X"},
    "LogisticRegression": CLASSIFIER | {"decision_function": "X", "predict_proba": "X", "predict_log_proba": "X"},
    "LinearRegression": CLASSIFIER,
    "RandomForest": CLASSIFIER | {"predict_proba": "X"},
    "KMeans": CLUSTERER,
    "FuzzyKMeans": CLUSTERER,
    "PCA": TRANSFORMER | {"inverse_transform": "X"},
}
FITTED_ATTRIBUTES = {
    "SequenceTagger": "n_iter_ classes_ dev_scores_",
    "CRF": "n_iter_ classes_ dev_scores_ state_features_ transition_features_ attributes_ num_attributes_ size_ "
    "tagger_",
    "Perceptron": "n_iter_ n_features_in_ classes_ coef_ intercept_",
    "LogisticRegression": "n_iter_ n_features_in_ classes_ coef_ intercept_",
    "LinearRegression": "n_iter_ n_features_in_ coef_ intercept_",
    "RandomForest": "n_iter_ n_features_in_ classes_ oob_score_ feature_importances_ permutation_importances_",
    "KMeans": "n_iter_ n_features_in_ cluster_centers_ labels_ inertia_",
    "FuzzyKMeans": "n_iter_ n_features_in_ cluster_centers_ labels_",
    "PCA": "n_iter_ n_features_in_ n_components_ components_ mean_ explained_variance_ explained_variance_ratio_",
}


def missing(promised, present):
    return [word for word in promised.split() if word not in present]


MAKES = {"checkout": make_command(), "installed": [sys.executable, "-m", "perceptron", "make"]}


@pytest.mark.parametrize("where", MAKES)
def test_make_targets(where):
    rules = run(*MAKES[where], "--print-data-base", "help").stdout
    promised = f"{TARGETS} {CHECKOUT_TARGETS}" if where == "checkout" else TARGETS
    assert missing(promised, re.findall(r"^([\w-]+):(?!=)", rules, re.MULTILINE)) == []


@pytest.mark.parametrize("where", MAKES)
def test_make_variables(where):
    assert missing(VARIABLES, re.findall(r"\w+", run(*MAKES[where], "help").stdout)) == []
    # A name that is not ours is refused, whatever its value.
    values = {"TYPE": "mp", "PYTHON": sys.executable, "CC": "cc", "CFLAGS": "", "LDFLAGS": "", "TMPDIR": "."}
    given = [f"{name}={values.get(name, 1)}" for name in f"{VARIABLES} {OTHER_VARIABLES}".split()]
    run(*MAKES[where], "clean", *given)
    assert "NOT_OURS" in run(*MAKES[where], "clean", *given, "NOT_OURS=1", status=2).stderr


def test_make_defaults():
    """The output's name, the work folder, the learner, the shards, the rounds, and all that decides the bytes."""
    data = f"INPUT={write('train.txt', tagged_text(30))}"
    run(*MAKES["installed"], data)
    assert Path("work").is_dir()
    spelled_out = "TYPE=mp SHARD=10 ITER=10 ENCODING=utf-8 MIN_COUNT=1 MIX=adaptive SEED=0 WORK=work"
    run(*MAKES["installed"], data, "OUTPUT=same", *spelled_out.split())
    assert Path("output.mp").read_bytes() == Path("same").read_bytes()


@pytest.mark.parametrize(("given", "kept"), TYPES.items())
def test_types(given, kept):
    call("train-mp", "--type", given, "--input", RELEASED / "input.libsvm", "--iter", 1, "--output", "model")
    with safe_open("model", "numpy") as model:
        assert json.loads(model.metadata()["meta"])["type"] == kept


def sample_of(format):
    if format == "fasttext":
        return RELEASED.with_name("2") / "input.fasttext"
    if format == "tsv":
        return write("input", (RELEASED / "input.csv").read_text().replace(",", "\t"))
    if format == "parquet":
        pandas.read_csv(RELEASED / "input.csv").to_parquet("input")
        return "input"
    if format == "netcdf":
        with netCDF4.Dataset("input", "w") as file:
            dimensions = file.createDimension("time", 6), file.createDimension("place", 2)
            file.createVariable("sst", "f4", dimensions)[:] = np.arange(12).reshape(6, 2)
        return "input"
    return write("input", min(RELEASED.parent.glob(f"*/input.{format}")).read_bytes())


@pytest.mark.parametrize("format", FORMATS)
def test_formats(format):
    flags = ["--formula", "late ~ ."] if format in ("csv", "tsv", "parquet") else []
    flags += ["--type", "pca", "--k", 1] if format in ("npy", "netcdf") else []
    call("train-mp", "--format", format, "--input", sample_of(format), "--iter", 1, "--output", "model", *flags)
    assert call("dump-mp", "--model", "model").stdout


@pytest.mark.parametrize("flag", WORDS)
def test_words_that_flags_take(flag):
    """The refusal of an unknown word lists the known ones."""
    refusal = call(
        "train-mp", "--type", "kmeans", "--input", RELEASED / "input.conllu", "--output", "y", flag, "?", status=2
    ).stderr
    assert missing(WORDS[flag], re.findall(r"\w+", refusal)) == []


def flags_in_help(tool, *words):
    """Spelled as in the tables. A flag with a default is there both with it and without."""
    plain = {"COLUMNS": "1000", "NO_COLOR": "1"}
    printed, flags = run(ROOT / "bin" / tool, *words, "--help", env=ENVIRONMENT | plain).stdout, set()
    # A value in brackets may be left out, so its flag is a switch.
    for entry in re.split(r"^  (?=-)", printed, flags=re.MULTILINE)[1:]:
        flag, value = re.match(r"(?:-\w, )?(\S+)( [^\s[])?", entry).groups()
        flags.add(f"{flag}=" if value else flag)
        flags.update(f"{flag}={default}" for default in re.findall(r"\(default:?\s+([^)]+)\)", entry))
    return flags


@pytest.mark.parametrize("tool", FLAGS)
def test_flags(tool):
    assert missing(FLAGS[tool], flags_in_help(tool)) == []


@pytest.mark.parametrize("learner", LEARNER_FLAGS)
def test_flags_of_learners(learner):
    assert missing(f"{FLAGS['train-mp']} {LEARNER_FLAGS[learner]}", flags_in_help("train-mp", "--type", learner)) == []


@pytest.mark.parametrize("name", JSON_KEYS)
def test_json_keys(name):
    model, data = RELEASED / f"{name}.model", RELEASED / f"input.{name.partition('.')[2]}"
    scores = json.loads(call("eval-mp", "--model", model, "--input", data, "--json").stdout)
    assert missing(JSON_KEYS[name], scores) == []
    for of_one_label in scores.get("labels", {}).values():
        assert missing(COUNTS, of_one_label) == []


def test_scripts_and_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["name"] == "perceptron-mix"
    assert missing(EXTRAS, project["optional-dependencies"]) == []
    for script in SCRIPTS:
        assert callable(pkgutil.resolve_name(project["scripts"][script]))


def assert_still_takes(function, promised):
    """Any call that suited the promised parameters must still work, and mean the same."""
    before = inspect.signature(eval(f"lambda {promised}: None")).parameters
    now = inspect.signature(function).parameters
    assert [name for name in now if name in before] == list(before)
    for position, (name, parameter) in enumerate(before.items()):
        assert (name, now[name].kind, now[name].default) == (name, parameter.kind, parameter.default)
        if parameter.kind is not parameter.KEYWORD_ONLY:
            assert list(now).index(name) == position
    for added in (now[name] for name in now if name not in before):
        assert added.default is not added.empty or added.kind in (added.VAR_POSITIONAL, added.VAR_KEYWORD)


@pytest.mark.parametrize("name", SIGNATURES)
def test_python_names(name):
    assert name in perceptron.__all__
    assert_still_takes(getattr(perceptron, name), SIGNATURES[name])


@pytest.mark.parametrize("name", METHODS)
def test_methods_and_fitted_attributes(name):
    X = np.random.default_rng(0).normal(size=(40, 10))
    data = ([[{"w": "Dogs"}, {"w": "bark"}]], [["N", "V"]]) if name in ("SequenceTagger", "CRF") else (X, X[:, 0] > 0)
    fitted = getattr(perceptron, name)(n_shards=1).fit(*data)
    for method, parameters in METHODS[name].items():
        assert_still_takes(getattr(fitted, method), parameters)
    assert [attribute for attribute in FITTED_ATTRIBUTES[name].split() if not hasattr(fitted, attribute)] == []
