import gzip

import pytest

from perceptron.core.errors import UserError
from perceptron.data.formats.detect import detect_format
from perceptron.data.io.sources import Source
from tests.data.formats.samples import SAMPLES
from tests.support import read_shard, write


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *SAMPLES.items(),
        ("conll", "# # B-NP\n40 CD I-NP\n\n#rain NN B-NP\n"),
        ("conll", "at IN\n9:30 CD\n: :\n"),
        ("conll", "| SYM\na|b NN\n1 CD\n"),
        ("conll", "1\tThe\tDT\n2\tcat\tNN\n"),
        ("conll", "Dogs NOUN\nbark VERB\n. PUNCT\n" * 100),
        ("conll", "Mira\tB-PER\nleft\tO\n" * 200),
        ("conll", "she Case=Nom|Number=Sing PRON\nsaw Mood=Ind|Tense=Past VERB\n"),
        ("conll", "hon PN|UTR B-NP\nsåg VB|PRT B-VP\n"),
        ("crfsuite", "B\tbias\tw=a\tt=x\nI\tbias\tw=b\tt=y\n"),
        ("crfsuite", "B\tw=a\tt=x\tcapital\nI\tw=b\tt=y\tlower\n"),
        ("crfsuite", "B\tw=a\nI\tw=b\nB\tw=c\nI\tw=d\n"),
        ("libsvm", "# made by a tool\n1 qid:7 1:0.5 # row 7\n"),
        ("libsvm", "1\t1:0.5\t2:1\n0\t1:2\t3:1\n"),
        ("libsvm", "spam 1:1\nham\nham\n"),
        ("vw", "1 | 1:0.5 2:1\n"),
        ("vw", "spam |words buy now\nham 'id|words hello\n"),
    ],
    ids=lambda value: value[:12],
)
def test_the_format_follows_from_the_first_lines(name, text):
    assert detect_format(Source(write("input", text))) == name


@pytest.mark.parametrize(("file", "name"), [("a.vw", "vw"), ("A.SVM.GZ", "libsvm"), ("a.conllu.gz", "conllu")])
def test_the_name_comes_first(file, name):
    assert detect_format(Source(write(file, gzip.compress(b"a X\n")))) == name


@pytest.mark.parametrize(
    "text",
    [
        "one\ntwo\n",
        "spam id1|u a b\nham id2|u c d\n",  # vw, or CoNLL that learns b and d
        "spam id1|u a b\n\nham |u c d\n",
        "red small yes\nblue large no\n" * 200,
        "A line of prose.\nAnother.\nAnd then one more of them.\n",
        "she\tCase=Nom\nsaw\tTense=Past\nhim\tCase=Acc\n",  # CoNLL that learns features, or crfsuite
        "B\tbias\tw=a\nI\tbias\tw=b\n",
        "".join(f"word{n}\tCase=Nom\tNumber={n % 2}\tNOUN\n" for n in range(20)),
        "".join(f"{'BI'[n % 2]}\tbias\tword_{n}\n" for n in range(20)),
    ],
    ids=lambda text: text[:12],
)
def test_an_unclear_file_asks_for_the_format(text):
    with pytest.raises(UserError, match="set FORMAT"):
        detect_format(Source(write("input", text)))


def test_a_setting_of_another_format_is_refused():
    with pytest.raises(UserError, match="TEMPLATE .* does not apply to libsvm"):
        read_shard(SAMPLES["libsvm"], template="template")


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("conll2000/test.txt.gz", "conll"),
        ("wnut17/wnut17train.conll", "conll"),
        ("a9a/a9a.gz", "libsvm"),
        ("dna/dna.scale", "libsvm"),
        ("rcv1/rcv1_small.dat.gz", "vw"),
    ],
)
def test_public_corpora_are_recognised(corpus, file, name):
    assert detect_format(Source(corpus(file))) == name
