import itertools
import random

import numpy as np
import pytest
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2, IOBES, Tokens
from sklearn import metrics as sklearn

from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.schemes import LabelOrder
from perceptron.evaluation.metrics import AUC, LOG_LOSS
from perceptron.evaluation.scorer import Batch, Scorer
from tests.cli.tools import scores


def labels_of(roles, kinds=("PER", "LOC", "creative-work")):
    return ["O", *(f"{role}-{kind}" for role in roles for kind in kinds)]


@pytest.mark.parametrize("roles", ["BI", "BIES", "I", "IE"])
@pytest.mark.parametrize("seed", range(3))
def test_chunks_agree_with_seqeval(roles, seed):
    rng, labels = random.Random(seed), labels_of(roles)
    gold = [rng.choices(labels, k=rng.randint(1, 9)) for _ in range(200)]
    found = [[label if rng.random() < 0.8 else rng.choice(labels) for label in sentence] for sentence in gold]
    sentences = ["".join(map("word {} {}\n".format, right, given)) for right, given in zip(gold, found, strict=True)]
    ours = scores("\n".join(sentences))
    theirs = seqeval.classification_report(gold, found, output_dict=True)
    assert ours["accuracy"] == pytest.approx(seqeval.accuracy_score(gold, found))
    assert ours["labels"].keys() == {name for name in theirs if not name.endswith(" avg")}
    for name, rates in (ours["labels"] | {"micro avg": ours}).items():
        expected = [theirs[name][key] for key in ("precision", "recall", "f1-score", "support")]
        assert [rates[key] for key in ("precision", "recall", "f1", "support")] == pytest.approx(expected)


@pytest.mark.parametrize(("roles", "scheme"), [("BI", IOB2), ("BIES", IOBES)])
def test_a_sequence_is_allowed_when_strict_seqeval_leaves_no_tag_outside_an_entity(roles, scheme):
    labels = labels_of(roles, "XY")
    allowed = LabelOrder.of(None, labels).allowed()
    for path in itertools.product(range(len(labels)), repeat=3):
        tags = [labels[number] for number in path]
        covered = sum(entity.end - entity.start for entity in Tokens(tags, scheme).entities)
        steps = itertools.pairwise([-1, *path, -1])  # the last row and column stand for the edges of the sentence
        assert all(allowed[step] for step in steps) == (covered == 3 - tags.count("O"))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [("B-NP I-NP O", True), ("B I O", True), ("B M E S", True), ("NN -LRB- S", False), ("-1 1", False), ("O", False)],
)
def test_which_labels_mark_chunks(labels, expected):
    assert are_chunk_labels(labels.split()) == expected


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 5])
def test_rates_gathered_in_blocks_agree_with_scikit_learn(classes, is_weighted):
    rng = np.random.default_rng(classes)
    weights = rng.exponential(size=500) * rng.integers(3, size=500) if is_weighted else np.ones(500)
    odds = rng.integers(1, 5, (500, classes))  # few values, so that AUC meets ties
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    gold = np.array([rng.choice(classes, p=row) for row in probabilities])
    predicted, scorer = probabilities.argmax(axis=1), Scorer()
    for block in np.split(np.arange(500), [1, 1, 200]):
        scorer.add(Batch("abcde", gold[block], predicted[block], weights[block], None, probabilities[block]))
    result = scorer.result()
    assert result.value_of(LOG_LOSS) == pytest.approx(sklearn.log_loss(gold, probabilities, sample_weight=weights))
    if classes == 2:
        assert result.value_of(AUC) == pytest.approx(
            sklearn.roc_auc_score(gold, probabilities[:, 1], sample_weight=weights)
        )
    else:
        assert result.value_of(AUC) is None
    expected = sklearn.precision_recall_fscore_support(gold, predicted, sample_weight=weights)
    for key, values in zip(("precision", "recall", "f1", "gold"), expected, strict=True):
        assert [getattr(counts, key) for counts in result.by_label.values()] == pytest.approx(values)


def test_one_class_has_no_auc_and_a_sure_mistake_a_finite_loss():
    scorer = Scorer()
    scorer.add(Batch("ab", np.array([1]), np.array([0]), np.ones(1), None, np.array([[1.0, 0.0]])))
    assert scorer.result().value_of(AUC) is None
    assert scorer.result().value_of(LOG_LOSS) == pytest.approx(-np.log(1e-15))


@pytest.mark.parametrize("label_count", [2, 4])
def test_calibration_agrees_with_scikit_learn(label_count):
    from sklearn import metrics
    from sklearn.calibration import calibration_curve

    rng, scorer, names = np.random.default_rng(0), Scorer(), list("abcd"[:label_count])
    probabilities, gold = rng.dirichlet(np.ones(label_count), 500), rng.integers(label_count, size=500)
    scorer.add(Batch(names, gold, probabilities.argmax(axis=1), np.ones(500), None, probabilities))
    found = scorer.result().calibration
    if label_count == 2:
        outcomes, forecasts = gold, probabilities[:, 1]
    else:
        outcomes, forecasts = gold == probabilities.argmax(axis=1), probabilities.max(axis=1)
    expected = calibration_curve(outcomes, forecasts, n_bins=10, strategy="quantile")
    assert np.array([(each.observed, each.predicted) for each in found.bins]) == pytest.approx(np.transpose(expected))
    assert found.constant.value == pytest.approx(metrics.log_loss(gold, np.tile(np.bincount(gold) / 500, (500, 1))))
