import sys

import pytest
from sklearn.utils.estimator_checks import check_estimator

import perceptron
from tests.support import libsvm_text, run, write

_ORDER = "random draws and orders differ between a repeated row and a weighted one"
_REPEATS = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"], _ORDER
)
QUICK = {"n_shards": 2, "n_jobs": 1}
# docs/python.md lists these too.
EXCEPTIONS = [
    (perceptron.Perceptron(**QUICK), _REPEATS),
    (perceptron.LogisticRegression(**QUICK), _REPEATS),
    (perceptron.LogisticRegression(C=1, solver="tron", tol=1e-10, **QUICK), {}),
    (perceptron.LinearRegression(**QUICK), _REPEATS),
    (perceptron.LinearRegression(C=1, solver="tron", tol=1e-10, **QUICK), {}),
    (perceptron.LinearRegression(solver="tron", **QUICK), _REPEATS),
    (perceptron.RandomForest(10, **QUICK), _REPEATS),
    (perceptron.RandomForestRegressor(10, **QUICK), _REPEATS),
    (perceptron.FactorizationMachine(**QUICK), _REPEATS),
    (perceptron.FactorizationMachine(loss="squared", **QUICK), _REPEATS),
    (perceptron.KMeans(2, **QUICK), {}),
    (perceptron.FuzzyKMeans(2, **QUICK), {}),
    (perceptron.PCA(2, **QUICK), {}),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "excepted"), EXCEPTIONS, ids=lambda value: type(value).__name__)
@pytest.mark.long
def test_scikit_learns_checks(estimator, excepted):
    results = check_estimator(estimator, on_fail=None)
    failed = {each["check_name"]: repr(each["exception"])[:300] for each in results if each["status"] == "failed"}
    assert len(results) > 30
    assert failed.keys() == excepted.keys(), "\n".join(map(str, failed.items()))


def test_the_tools_work_without_scikit_learn():
    write("rows.svm", libsvm_text(20))
    script = (
        "import sys; sys.modules.update(sklearn=None, scipy=None, joblib=None); from perceptron import cli; cli.{}()"
    )
    run(sys.executable, "-c", script.format("train_mp"), "--input", "rows.svm", "--output", "model")
    predicted = run(sys.executable, "-c", script.format("predict_mp"), "--input", "rows.svm", "--model", "model")
    assert len(predicted.stdout.split()) == 20
