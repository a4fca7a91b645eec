"""k-means, fuzzy k-means and PCA through the tools and make."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file, make_blobs
from sklearn.decomposition import PCA

from perceptron.learners.dense import devices
from perceptron.models.files import open_model
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.learners.dense.matrices import matrices_of
from tests.make.runs import make
from tests.support import tagged_text, write

ALL = "kmeans+fuzzy+pca"
ROWS = make_blobs(120, 12, centers=3, random_state=0)[0].round(2)
NAMES = [*"zyxBwvutsrqp"]
PEOPLE = "age,town,name\n10,Ely,a\n12,Ely,b\nNA,Ely,c\n60,Rye,d\n62,,e\n"


def saved(format, rows=ROWS):
    path = f"rows.{format}"
    if format == "npy":
        np.save(path, rows)
    elif format == "csv":
        np.savetxt(path, rows, "%.2f", ",", header=",".join(NAMES), comments="")
    else:
        dump_svmlight_file(rows, np.zeros(len(rows)), path)
    return path


def trained(path, kind=ALL, *flags, model="model"):
    call("train-mp", "--type", kind, "--input", path, "--output", model, *flags)
    return model


def table(*flags):
    header, _, body = call("predict-mp", "--model", "model", *flags).stdout.partition("\n")
    return header.split("\t"), np.loadtxt(StringIO(body))


@pytest.mark.parametrize("format", ["npy", "csv", "svm"])
def test_the_tools_agree_with_the_data(format):
    rows = ROWS if format == "svm" else ROWS + 1e6  # sparse rows are held in single precision
    path = saved(format, rows)
    trained(path, "PCA+fuzzy+kmeans", "--k", 3, "--components", 2)
    dumped = weights("model")
    assert [name for name, _ in dumped][:12] == (NAMES if format == "csv" else [*map(str, range(12))])
    centres = np.reshape([*dumped.values()], (3, 12))
    distances = cdist(rows, centres)
    labels = np.array(call("predict-mp", "--model", "model", "--input", path).stdout.split(), int)
    assert (labels == distances.argmin(axis=1)).all()
    assert_allclose(centres, [rows[labels == label].mean(axis=0) for label in range(3)], rtol=0, atol=1e-5)

    header, values = table("--input", path, "--scores")
    assert header == ["prediction", "0", "1", "2"]
    assert_allclose(values[:, 1:], distances, atol=1e-5)
    assert_allclose(table("--input", path, "--scores", "--part", "fuzzy")[1][:, 1:].sum(axis=1), 1)
    header, values = table("--input", path, "--part", "pca")
    peer = PCA(2, svd_solver="full").fit(rows)
    assert header == ["pc1", "pc2"]
    assert_allclose(values, peer.transform(rows), atol=1e-5)
    top = call("dump-mp", "--model", "model", "--part", "pca", "--top", 1).stdout.split("\t")
    assert float(top[2]) == pytest.approx(peer.components_.max())

    figures = json.loads(call("eval-mp", "--model", "model", "--input", path, "--json").stdout)
    assert [*figures] == ["examples", "inertia", "fuzzy_objective", "explained_variance"]
    assert figures["inertia"] == pytest.approx(np.square(distances.min(axis=1)).sum())
    assert figures["explained_variance"] == pytest.approx(peer.explained_variance_ratio_.sum())
    shown = call("eval-mp", "--model", "model", "--input", path, "--part", "pca").stdout
    assert shown == f"processed 120 examples.\nexplained variance {figures['explained_variance']:.2%}\n"


def test_a_category_is_a_column_for_each_level_and_a_missing_number_is_the_mean():
    model = train(PEOPLE, "--type", "kmeans", "--k", 1, "--formula", "name ~ .")
    centre = {name: value for (name, _), value in weights(model).items()}
    assert [*centre] == ["age", "town=Ely", "town=NA", "town=Rye"]
    assert centre == pytest.approx({"age": 36, "town=Ely": 0.6, "town=NA": 0.2, "town=Rye": 0.2})
    unseen = "town,age\nHull,NA\n"
    assert predict(model, unseen) == "0\n"
    assert scores(unseen, "--model", model)["inertia"] == pytest.approx(0.6**2 + 2 * 0.2**2)


def test_a_column_of_weights():
    model = train("x,w\n0,1\n10,3\n", "--type", "kmeans", "--k", 1, "--weight", "w", "--format", "csv")
    assert weights(model) == {("x", "0"): 7.5}


@pytest.mark.parametrize("format", ["npy", "csv"])
def test_continuing_is_the_same_as_more_rounds(format):
    path, flags = saved(format), ["--k", 5, "--tol", 0]
    assert "raise ITER" in call("train-mp", "--type", ALL, "--input", path, "--output", "a", *flags, "--iter", 2).stderr
    call("train-mp", "--input", path, "--init", "a", "--output", "b", "--iter", 2)
    further = matrices_of(open_model("b"))
    whole = matrices_of(open_model(trained(path, ALL, *flags, "--iter", 4)))
    for name in whole:
        assert_allclose(further[name], whole[name], atol=1e-12)


def test_fuzzy_continues_from_kmeans_with_new_features():
    start = train("0 1:1\n0 1:9\n", "--type", "kmeans", "--k", 2, model="start")
    model = train("0 1:1 2:1\n0 1:9 2:3\n", "--type", "fuzzy", "--init", start)
    assert sorted(weights(model).values()) == pytest.approx([1, 1, 3, 9], abs=1e-3)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (tagged_text(3), [], "takes rows"),
        (PEOPLE, ["--formula", "~ age*town"], "no crosses"),
        ("id,x\n" + "".join(f"u{n},{n}\n" for n in range(30)), [], "the categories (id) have 30 levels in 30 rows"),
        ("".join(f"0 {2 * n}:1 {2 * n + 1}:1\n" for n in range(5001)), [], "is for dense data"),
        ("0 1:1\n0 2:1\n", ["--min-count", 2], "no columns"),
        (PEOPLE, ["--fuzzifier", 1], "above 1"),
        (PEOPLE, ["--type", "kmeans+mp"], "only kmeans, fuzzy, pca can be combined"),
        (PEOPLE, ["--type", "kmeans+pac"], "did you mean pca?"),
    ],
    ids=range(8),
)
def test_what_does_not_suit_is_refused(content, flags, cause):
    assert cause in refusal("train-mp", "--type", "kmeans", "--input", write("in", content), "--output", "m", *flags)


def test_models_in_the_wrong_place():
    path = saved("npy")
    kmeans, pca = trained(path, "kmeans", model="a"), trained(path, "pca", model="b")
    again = ["train-mp", "--input", path, "--output", "c", "--init"]
    assert "has 8 centres" in refusal(*again, kmeans, "--k", 3)
    assert "cannot continue from this pca model" in refusal(*again, pca)
    assert "cannot be mixed" in refusal("merge-mp", "--output", "c", kmeans, kmeans)
    assert "has no part pca; its type is kmeans" in refusal("dump-mp", "--model", kmeans, "--part", "pca")
    assert "needs a logistic" in refusal("dump-mp", "--model", kmeans, "--liblinear")
    assert "no examples" in refusal("eval-mp", "--model", kmeans, "--input", saved("npy", ROWS[:0]))


def test_cuda_with_no_gpu_is_refused_before_any_job():
    if devices.gpu_count():
        pytest.skip("this host has a GPU")
    done = make(INPUT=saved("npy"), TYPE="pca", OPTS="--device=cuda", status=2)
    assert "no NVIDIA GPU" in done.stderr
    assert not Path("work").exists()


@pytest.mark.parametrize("format", ["npy", "csv"])
def test_make_gives_the_serial_result_and_stops_at_convergence(format):
    path = saved(format)
    scored = {"DEV": path} if format == "csv" else {"TEST": path}
    printed = make(INPUT=path, TYPE="kmeans+pca", SHARD=2, OPTS="--k 3", OUTPUT="made", **scored).stdout
    assert printed.count("\nround ") == 2
    assert ("dev inertia" if format == "csv" else "test inertia") in printed
    serial = matrices_of(open_model(trained(path, "kmeans+pca", "--k", 3)))
    for name, matrix in matrices_of(open_model("made")).items():
        assert_allclose(matrix, serial[name], atol=1e-10)
