"""CRFs beside CRFsuite's, with the same features."""

import json
from itertools import pairwise

import numpy as np
import pycrfsuite
from sklearn.metrics import roc_auc_score

from perceptron.data.formats.readers import reader_for
from perceptron.data.io.sources import Source
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.bench.harness import Contender, corpus, ours, peer, race
from tests.bench.tagging import TEMPLATE, f1
from tests.support import ROOT, examples_of, make, run


def weight_count(path):
    return f"{np.count_nonzero(open_model(path).weights.weight):,} weights"


def ours_on_chunks(name, **variables):
    train, test = corpus("conll2000/train.txt.gz"), corpus("conll2000/test.txt.gz")
    output = name.replace(" ", "")

    def score():
        objective = getattr(open_model(output).training, "objective", None)
        return f"{f1('--model', output, '--input', test)}, {weight_count(output)}" + (
            f", objective {objective:,.1f}" if objective else ""
        )

    return ours(name, score, **{"INPUT": train, "TEMPLATE": TEMPLATE, "OUTPUT": output} | variables)


def theirs_on_chunks(name, **settings):
    def score():
        run(*peer("crfsuite", "column", "tag", TEMPLATE, corpus("conll2000/test.txt.gz"), "model.crf", "tagged"))
        last = json.loads(contender.outputs[-1])
        ending = f"objective {last['loss']:,.1f} in {last['num']} iterations"
        return f"{f1('--input', 'tagged')}, {last['active_features']:,} weights, {ending}"

    train = corpus("conll2000/train.txt.gz")
    contender = Contender(name, peer("crfsuite", "column", json.dumps(settings), TEMPLATE, train, "model.crf"), score)
    return contender


def crf():
    """CoNLL-2000 with an L2 penalty: by mixing, exactly, and just as far as CRFsuite's objective"""
    race(
        ours_on_chunks("crf", TYPE="crf"),
        ours_on_chunks("crf SHARD=100", TYPE="crf", SHARD=100),
        ours_on_chunks("lbfgs --l2 2", TYPE="lbfgs", OPTS="--l2 2"),
        ours_on_chunks("lbfgs --l2 2 --max-iter 50", TYPE="lbfgs", OPTS="--l2 2 --max-iter 50"),
        theirs_on_chunks("CRFsuite c2=1", c2=1),
    )


def crf_sparse():
    """CoNLL-2000 with an L1 penalty too, as sklearn-crfsuite's users have it"""
    penalties = "--l1 0.1 --l2 0.2"
    race(
        ours_on_chunks("lbfgs, 100 iterations", TYPE="lbfgs", OPTS=f"{penalties} --max-iter 100"),
        ours_on_chunks("lbfgs, to the end", TYPE="lbfgs", OPTS=penalties),
        ours_on_chunks(
            "the same, built-in templates, --bio", TYPE="lbfgs", OPTS=f"{penalties} --max-iter 100 --bio", TEMPLATE=""
        ),
        theirs_on_chunks(
            "CRFsuite, 100 iterations", c1=0.1, c2=0.1, max_iterations=100, **{"feature.possible_transitions": 1}
        ),
    )


def sentences_for(model, path):
    """Each as (its tokens' features, their labels)."""
    reader, source = reader_for(model.input), Source(path)
    shard = reader.prepare(reader.blocks(source, reader.dialect(source, True), 1 << 24))
    examples = examples_of(shard)
    return [tuple(zip(*examples[first:end], strict=True))[::-1] for first, end in pairwise(shard.bounds)]


def their_predictions(model, train, test, settings):
    """CRFsuite's labels, as positions in our model's, and its marginals. It gets our model's features."""
    trainer = pycrfsuite.Trainer("lbfgs", settings | {"feature.possible_transitions": 1}, verbose=False)
    for features, labels in sentences_for(model, train):
        trainer.append(features, labels)
    trainer.train("model.crf")
    tagger, predicted, marginals = pycrfsuite.Tagger(), [], []
    tagger.open("model.crf")
    for features, _ in sentences_for(model, test):
        predicted += map(model.labels.index, tagger.tag(features))
        marginals += [[tagger.marginal(label, token) for label in model.labels] for token in range(len(features))]
    return np.array(predicted), np.array(marginals)


def our_predictions(model, test):
    """The same, and the right labels."""
    tagger, source = predictor_for(model), Source(test)
    shard = tagger.reader.prepare(tagger.reader.blocks(source, tagger.reader.dialect(source, True), 1 << 24))
    gold = np.asarray(tagger.indexed(shard).index.label_map)[np.asarray(shard.labels)]
    return tagger.predict(shard, with_scores=False).labels, tagger.probabilities(shard), gold


def crf_marginals():
    """how far the marginals on CoNLL-2000's test data are from CRFsuite's, both with tight tolerances"""
    train, test = corpus("conll2000/train.txt.gz"), corpus("conll2000/test.txt.gz")
    make(INPUT=train, TEMPLATE=TEMPLATE, TYPE="lbfgs", OPTS="--l2 2 --tol 1e-9", OUTPUT="model")
    model = open_model("model")
    _, theirs = their_predictions(model, train, test, {"c2": 1, "epsilon": 1e-7, "delta": 1e-8})
    print(
        f"the largest difference among {theirs.size:,} is {np.abs(our_predictions(model, test)[1] - theirs).max():.5f}"
    )


def confidence():
    """how well confidence finds wrong tokens, and how near its mean is to the accuracy, on test data"""
    make("data-turkish")
    turkish = ROOT / "data" / "corpora" / "turkish"
    for name, train, test, template in [
        ("CoNLL-2000", corpus("conll2000/train.txt.gz"), corpus("conll2000/test.txt.gz"), TEMPLATE),
        ("EWT", corpus("ewt/en_ewt-ud-train.conllu.gz"), corpus("ewt/en_ewt-ud-test.conllu.gz"), ""),
        ("Turkish", str(turkish / "train.conllu"), str(turkish / "test.conllu"), ""),
        ("WNUT-17", corpus("wnut17/wnut17train.conll"), corpus("wnut17/emerging.test.annotated"), ""),
    ]:
        results = {}
        for type in "crf", "mp":
            make(INPUT=train, TEMPLATE=template, TYPE=type, OUTPUT=type)
            *results[type], gold = our_predictions(open_model(type), test)
        results["CRFsuite"] = their_predictions(open_model("crf"), train, test, {"c2": 1, "max_iterations": 100})
        for who, (predicted, marginals) in results.items():
            confidences, is_right = marginals[np.arange(len(gold)), predicted], predicted == gold
            print(
                f"{name:11} {who:9} AUC {roc_auc_score(is_right, confidences):.3f}, "
                f"mean confidence {100 * confidences.mean():.1f}, accuracy {100 * is_right.mean():.1f}",
                flush=True,
            )
