"""Small valid inputs for mutations to start from. Between them they use every part of each format's syntax."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RELEASED = Path(__file__).parent.parent / "models" / "released"


def released_model(name):
    """Of the earliest version that has it."""
    return min(RELEASED.glob(f"*/{name}.model"))


def released_input(format):
    return min(RELEASED.glob(f"*/input.{format}"))


def _with_released(format, *texts):
    return [released_input(format).read_bytes(), *(text.encode() for text in texts)]


CONLL = _with_released(
    "conll",
    "-DOCSTART- -X- O\n\nMira NNP B-PER\nHolt NNP I-PER\nleft VBD O\n\nKöln NNP B-LOC\n# # O\n",
    "\ufeffNew York\tNNP\tS-LOC\r\n走る\tVB\tO\r\n\r\nMcCoy-2\tNN\tB-PER\r\nJr\tNN\tE-PER\r\n",
    "a B-NP B-NP\nb I-NP B-NP\nc O O\n\nd U-VP L-VP\n",
    "# id = 1\n1\tMira\tI_PER\n2\t \t0\n-X- O O\n1\tleft a\tE_PER\n",
)
CONLLU = _with_released(
    "conllu",
    "# sent_id = 1\n# text = du chat\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\tP\t_\t3\tcase\t_\t_\n"
    "2\tle\tle\tDET\tD\tNumber=Sing\t3\tdet\t_\t_\n2.1\test\t_\tAUX\t_\t_\t_\t_\t3:cop\t_\n"
    "3\tchat\tchat\tNOUN\tN\tGender=Masc\t0\troot\t_\tSpaceAfter=No\n\n",
    "# global.columns = ID FORM UPOS FEATS\n1\tle\tDET\t_\n2\tchat\t_\tA=b\n3\t_\tX\t_\n",
)
JSONL = [
    b'{"id": 1, "tokens": ["Mira", "\\u00e9", 3], "tags": ["B-PER", null, "O"]}\n{"tokens": [], "tags": []}\n',
    b'{"words": ["a", "b"], "pos": ["X", "Y"], "labels": [1, 0]}\n',
]
CRFSUITE = _with_released(
    "crfsuite", "B-X\tw\\:a:0.5\tback\\\\slash\t__BOS__\nI-X\tw=é:-1e3\n\nO\tw=a\n", "\tw=a\n", "@weight:2\nA\tw=a\n"
)
LIBSVM = _with_released(
    "libsvm",
    "+1 qid:3 7:1e-3 2:.5 # note\n-1 1:2 18446744073709551615:1\n1.0 2:1e15 2:-3\n-1\n",
    "1:1 2:2\n3:1\n",
    "042 cost:2 1:1\n42 sid:1 0:3\n",
)
VW = _with_released(
    "vw",
    "1 2 'first|user age:0.5 café |ad:2 x y\n-1 |n :0.25 :3\n|ad z\n1|a b\n-1 1e15 | w:1e15\n",
    "k\t1 1 0.5 |u city:Oslo\n-1 2 -3 | a\n",
)
FASTTEXT = _with_released("fasttext", "so __label__a \U0001f600 e\u0301\n\n__label__\n__label__b\n")
CSV = _with_released(
    "csv",
    'Flights\n\nlate;origin;miles;month\nyes;"E;W""R";1.234,5;1\nno;"J\nFK";12,5;2\n;;;\nno;NA;?;3\nyes;EWR;7;1\n',
    "late\torigin\tmiles\tmonth\r\nTRUE\t2024-01-13\t1e3\t7.0\r\nfalse\t13/01/2024\t-2\t7\r\ntrue\te\u0301\tNULL\t8\r\n",
    "late|origin|miles|month\n1|a|12%|1\n0|b|$3|2\nlate|origin|miles|month\n1| c |1,234.5|3\nTotal||9|6\n",
    "yes,EWR,100,1\nno,JFK,2000,2\nno,LGA,,3\n",
    '"late" "origin" "miles" "month"\n"1" "yes" "E\\"W\\\\" 100 1\n"2" "no" "5\\"" NA 2\n',
)
TEXTS = [samples[0] for samples in (CONLL, CONLLU, CRFSUITE, LIBSVM, VW, CSV)]


def _zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("rows.txt"), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _gzipped(content):
    return gzip.compress(content, mtime=0)


COMPRESSORS = [_gzipped, bz2.compress, lambda content: lzma.compress(content, preset=0), zstd.compress, _zipped]
COMPRESSED = [compress(VW[0]) for compress in COMPRESSORS] + [_gzipped(VW[0]) + _gzipped(VW[1])]


def _npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


_CUBE = np.arange(24).reshape(6, 2, 2) ** 2
NPY = [
    released_input("npy").read_bytes(),
    _npy(_CUBE.astype(">i2")),
    _npy(np.asfortranarray(np.where(_CUBE % 7 == 0, np.nan, _CUBE).astype("f4"))),
    _npy(_CUBE.ravel() % 3 == 0),
]

FORMULAS = [
    b"late ~ origin*miles + C(month)",
    b"miles > 1000 ~ (origin + month + late)^2 - origin:late",
    b'origin == "EWR" ~ . - `miles`',
    b"~ .",
    b"cbind(month, miles) ~ origin",
    b"labels(origin) ~ s(., 3):late + I(-log(miles)^2 / (month - 1e-1))",
    b"log1p(month) ~ text(origin,2)*cut(miles,3) + offset(log(miles)) + log(miles)",
]
TEMPLATES = [
    b"# A comment\nU0:%x[0,1]\nU1:%shape[-1,0]/%prefix[0,0,2]\nU2:%lower[1,1]/%suffix[0,1,1]\nB\nB1:%x[0,1]\n",
    "\ufeffU語:%x[-100,0]%x[+100,0] 100%\r\n\r\nUbias\r\n".encode(),
    b'*\nu:%X[0,0]/%t[0,0,"^\\u\\l*$"]\n*:%M[-1,0,".?.?$"]\n',
]
LEXICONS = [b"dt1 nn2\tA\nDT1\tB\nvb3\n", b"0110\tnn2\t5\n10\tdt1\t9\n", b"2 2\nnn2 0.5 -1e3\n. 0 0\n"]
OPTION_VALUES = [
    b"balanced",
    b"0=10,2=0.5",
    b"late,origin,miles,month",
    b"2,1",
    b"miles",
    b"utf-16",
    b"1",
    b"_,word,label",
    b"separator=tab quote=none skip=1 header=no",
]
SPANS = [
    '{"text": "Jo 😀 left U.S. Port\\r\\nAve", "label": [[0, 2, "PER"], [11, 20, "LOC"], [16, 24, "X"]]}\n'.encode(),
    b'{"text": "Jo left", "tokens": [{"start": 0, "end": 2}, {"start": 3, "end": 7}], "answer": "accept",'
    b' "spans": [{"start": 0, "end": 2, "label": "PER"}]}\n{"text": "Al", "_view_id": "ner", "answer": "reject"}\n',
    b'[{"data": {"text": "Jo left"}, "annotations": [{"was_cancelled": false, "result":\n'
    b' [{"value": {"start": 0, "end": 2, "text": "Jo", "labels": ["PER"]}}]}]},\n {"text": "", "entities": []}]',
    b"Jo left. Then Al\n\n",
]


def _parquet(rows, **metadata):
    parquet.write_table(
        pa.Table.from_pylist(rows).replace_schema_metadata(metadata),
        sink := pa.BufferOutputStream(),
        compression="none",
    )
    return sink.getvalue().to_pybytes()


PARQUET_SENTENCES = [
    _parquet(
        [{"tokens": ["Jo", "left"], "ner_tags": [1, -1]}, {"tokens": ["a"], "ner_tags": [0]}],
        huggingface='{"info": {"features": {"ner_tags": {"feature": {"names": ["O", "B-PER"]}}}}}',
    ),
    _parquet([{"text": "Jo left", "spans": [{"start": 0, "end": 2, "label": "PER"}]}]),
]
