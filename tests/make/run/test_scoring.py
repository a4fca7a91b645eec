import json
import re

from perceptron.models.files import open_model
from tests.make.runs import expected_model, jobs_of, model, target, train
from tests.support import libsvm_text, tool, write

# No round gets its one chunk right, so all tie and the first is the best.
ALWAYS_WRONG = "nn1 NN B-ODD\n. . O\n"


def test_the_best_round_on_dev_is_kept_and_test_is_scored():
    write("odd.txt", ALWAYS_WRONG)
    output = train(DEV="odd.txt", TEST="test.txt", ITER=3).stdout
    assert len(re.findall(r"round \d/3 .* dev F1 0.00", output)) == 3
    assert "from round 1" in output
    assert model() == expected_model(ITER=1)
    f1 = json.loads(tool("eval-mp", "--model", "model", "--input", "test.txt", "--json").stdout)["f1"]
    assert f"test F1 {100 * f1:.2f}" in output
    status = target("status").stdout
    assert "finished: 3 of 3" in status and "best: round 1" in status and f"test F1 {100 * f1:.2f}" in status
    assert "no such run" in target("status", ITER=4).stdout


def test_patience_stops_the_run_and_more_of_it_goes_on():
    write("odd.txt", ALWAYS_WRONG)
    jobs = jobs_of("-j4", DEV="odd.txt", PATIENCE=1, ITER=50)
    assert [job for job in jobs if job.startswith("state")] == ["state.0", "state.1", "state.2"]
    assert jobs_of(DEV="odd.txt", PATIENCE=1, ITER=50) == []
    jobs = jobs_of("-j4", DEV="odd.txt", PATIENCE=2, ITER=50)
    assert [job for job in jobs if job.startswith("state")] == ["state.3"]
    assert model() == expected_model(ITER=1)


def test_a_later_round_wins_when_it_scores_better():
    rows = {"INPUT": write("rows.svm", libsvm_text(90)), "TYPE": "logistic"}
    output = train(**rows, DEV="rows.svm", ITER=3).stdout
    losses = [float(loss) for loss in re.findall(r"dev log-loss (\S+)", output)]
    best = losses.index(min(losses)) + 1
    assert best > 1
    assert model() == expected_model(**rows, ITER=best)


def test_init_learns_new_features_and_labels_and_keeps_the_old():
    write("old.svm", "1 1:1\n2 2:1\n" * 10)
    write("new.svm", "2 2:1 3:1\n2 2:1 4:1\n0 7:1\n" * 10)
    train(INPUT="old.svm", OUTPUT="old", OPTS="--bias 0")
    train(INPUT="new.svm", INIT="old")
    assert open_model("model").labels == ["0", "1", "2"]
    predicted = tool("predict-mp", "--model", "model", "--input", write("ask.svm", "0 1:1\n0 2:1\n0 7:1\n")).stdout
    assert predicted.split() == ["1", "2", "0"]
