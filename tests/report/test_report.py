from html.parser import HTMLParser
from pathlib import Path

from perceptron.graph.jobs import TRAIN, Job
from perceptron.report.timing import Straggler, TimedJob, stragglers
from tests.support import libsvm_text, make, write

MARKUP = "</td><script>alert('$x$')</script>&amp;"


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path("report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_users_text_stays_text():
    data = write("<img src=x>.txt", f"{MARKUP} {MARKUP}\nb X\n\n" * 4)
    make("-j2", "all", "report", INPUT=data, DEV=data, SHARD=2, ITER=3, OUTPUT="<b>.mp")
    page = Page()
    assert page.tags.isdisjoint({"script", "img", "link"})
    assert all(link.startswith("#") for link in page.links)
    for shown in f":{MARKUP}", "<b>.mp", data, "finished: 3 of 3", "dev accuracy", "Scores on DEV", "seconds of a":
        assert shown in page.text


def test_it_is_about_the_latest_run_with_the_given_variables():
    assert "train first" in make("report", status=2).stderr
    write("rows.svm", libsvm_text(50))
    make(INPUT="rows.svm", SHARD=2, TYPE="tron", TEST="rows.svm")
    make(INPUT="rows.svm", SHARD=2, ITER=1)
    assert "TYPE=tron" not in make("report").stdout
    make("report", TYPE="tron")
    assert all(shown in Page().text for shown in ("gradient norm", "--tol", "Scores on TEST", "The largest weights"))


def test_a_straggler_is_slow_for_its_own_round():
    seconds = {1: [10, 11, 12], 2: [1, 1, 4]}
    jobs = [TimedJob(Job(TRAIN, round), "host", each) for round, times in seconds.items() for each in times]
    assert stragglers(jobs) == [Straggler(jobs[-1], median=1)]
