"""The shares of a prediction's score, against the weights and the scores that the tools print."""

import json
from math import log

import pytest

from perceptron import Predictor
from tests.annotated import annotated, export
from tests.cli.tools import predict, refusal, train, weights
from tests.models.release import RELEASED, TEMPLATE, table_text
from tests.support import libsvm_text, tagged_text, write


def explained(model, text, top, skipped=0):
    """[(prediction, score, {name: share})], which includes (others)."""
    rows = [line.split("\t")[skipped:] for line in predict(model, text, "--explain", top).splitlines() if line]
    results = [(row[0], float(row[1]), dict(zip(row[2::2], map(float, row[3::2]), strict=True))) for row in rows]
    for _, score, shares in results:
        assert len(shares) <= top + 1
        assert sum(shares.values()) == pytest.approx(score, abs=1e-5 * sum(map(abs, shares.values())))
    return results


def score_table(model, text):
    header, *rows = (line.split("\t") for line in predict(model, text, "--scores").splitlines() if line)
    return [(row[0], dict(zip(header[1:], map(float, row[1:]), strict=True))) for row in rows]


@pytest.mark.parametrize(("kind", "classes"), [("mp", 2), ("mp", 3), ("logistic", 2), ("tron", 2), ("tron", 3)])
def test_a_row_s_shares_are_its_values_times_their_weights(kind, classes):
    model, text = train(libsvm_text(200, classes=classes), "--type", kind), libsvm_text(20, 1, classes)
    known, is_binary = weights(model), kind != "mp" and classes == 2
    rows = zip(
        text.splitlines(), explained(model, text, 99), explained(model, text, 2), score_table(model, text), strict=True
    )
    for line, (label, score, shares), (_, _, best), (predicted, by_label) in rows:
        values = {"(bias)": 1} | {pair.split(":")[0]: float(pair.split(":")[1]) for pair in line.split()[1:]}
        sign, column = (1 if label == "1" else -1, "1") if is_binary else (1, label)
        expected = {
            name: sign * value * known[name, column] for name, value in values.items() if (name, column) in known
        }
        assert label == predicted and shares == pytest.approx(expected | {"(others)": 0}, rel=1e-5)
        assert list(best)[:2] == sorted(expected, key=expected.get, reverse=True)[:2]
        if kind == "mp" or is_binary:
            own = by_label.pop(label)
            assert score == pytest.approx(log(own / sum(by_label.values())) if is_binary else own, abs=1e-3)


@pytest.mark.parametrize(("loss", "link"), [("squared", float), ("poisson", log)])
def test_a_regression_s_shares_add_up_to_its_prediction(loss, link):
    rows = [f"{1000 + row % 7},{'abc'[row % 3]},{row},{1 + row % 2}\n" for row in range(40)]
    text = "y,kind,x,size\n" + "".join(rows)
    model = train(text, "--type=tron", "--loss", loss, "--formula=y ~ kind + x + offset(log(size))")
    for prediction, score, _ in (results := explained(model, text, 2)):
        assert score == pytest.approx(link(float(prediction)), rel=1e-6)
    assert list(results[1][2])[:2] == ["(bias)", "(offset)"] and results[1][2]["(offset)"] == pytest.approx(log(2))
    (row,) = Predictor(model).explain([{"kind": "b", "x": 1, "size": 2}], top=2)
    assert row["features"] | {"(others)": row["others"]} == pytest.approx(results[1][2], rel=1e-5, abs=1e-9)
    assert (row["prediction"], row["score"]) == pytest.approx((float(results[1][0]), results[1][1]))


def test_a_token_s_score_is_its_own_and_that_of_the_step_to_it():
    model, text = train(tagged_text(40), "--template", write("template", TEMPLATE)), tagged_text(3, seed=1)
    known, tokens, previous = weights(model), [line.split() for line in text.splitlines() if line], None
    rows = zip(tokens, explained(model, text, 99, skipped=1), score_table(model, text), strict=True)
    for (word, tag, _), (label, score, shares), (_, by_label) in rows:
        steps = [known.get((name, f"{previous} -> {label}"), 0) for name in ("B", f"B1:{tag}")]
        assert [shares.get(f"{name}(after {previous})", 0) for name in ("", f"B1:{tag} ")] == pytest.approx(
            steps, rel=1e-5
        )
        assert score == pytest.approx(by_label[label] + sum(steps), abs=1e-3)
        previous = None if word == "." else label
    lines = predict(model, text, "--explain", 1).splitlines()
    assert [line.split("\t")[0] for line in lines] == [line.split(" ")[0] for line in text.splitlines()]


def test_an_entity_s_shares_are_those_of_its_tokens():
    model, text = train(export(annotated(50))), "We met Mira Holt there"
    tokens = Predictor(model).explain([text.split()], top=999)[0][2:4]
    ((entity,),) = Predictor(model).spans([text], explain=3)
    assert [token["prediction"] for token in tokens] == ["B-PER", "E-PER"]
    assert entity["score"] == pytest.approx(sum(token["score"] for token in tokens))
    assert entity["features"] == pytest.approx(
        {name: sum(token["features"].get(name, 0) for token in tokens) for name in entity["features"]}
    )
    printed = json.loads(predict(model, text, "--format=text", "--spans", "--explain=3"))["predicted"][0]
    assert len(entity["features"]) == 3 and printed["features"] == entity["features"]


def test_ids_and_a_confidence_come_before_the_shares():
    model = train(table_text(30), "--type=tron", "--formula=late ~ origin + miles")
    fields = predict(model, "origin,miles\nEWR,2900\n", "--explain=1", "--keep=miles", "--confidence").split()
    assert fields[:2] == ["2900", "yes"] and float(fields[3]) == pytest.approx(
        log(float(fields[2]) / (1 - float(fields[2]))), abs=1e-2
    )


@pytest.mark.parametrize("name", ["forest.libsvm", "kmeans.npy", "pca.csv"])
def test_a_model_that_is_no_sum_says_so(name):
    files = "--model", RELEASED / "2" / f"{name}.model", "--input", RELEASED / "2" / f"input.{name.split('.')[1]}"
    assert "cannot explain" in refusal("predict-mp", *files, "--explain=3")
