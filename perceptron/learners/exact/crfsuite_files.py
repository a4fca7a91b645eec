"""A model of CRFsuite's as one of ours, of `TYPE=lbfgs`."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from perceptron.core import extras
from perceptron.core.errors import DamagedFile
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.options import MIX, SEED
from perceptron.data.keys import BIAS_NAME, TRANSITIONS_NAME, key_of, name_in_training, named_features
from perceptron.data.labels import in_label_order
from perceptron.data.specs import CrfsuiteSpec
from perceptron.learners.exact.model import ExactCrfModel, ExactTraining
from perceptron.learning.learner import new_learner
from perceptron.linear.flags import BIAS, L2, C
from perceptron.linear.weights import Addresses, Weights
from perceptron.sequence.model import BIO

# Its file does not say how it was trained. These are CRFsuite's defaults.
_OPTIONS = {C.name: 1.0, L2.name: 2.0, BIO.name: False}
# CRFsuite trusts a file, and a damaged one could crash it. So it gets a process of its own.
_DUMP = "import sys, pycrfsuite; tagger = pycrfsuite.Tagger(); tagger.open(sys.argv[1]); tagger.dump(sys.argv[2])"
# `Tagger.info` would parse the dump, but it fails on names that have a line break, and loses spaces at their ends.
_SECTIONS = re.compile(
    r"\nLABELS = \{(.*?)\n\}\n\nATTRIBUTES = \{.*?\n\}\n\nTRANSITIONS = \{(.*?)\n\}\n\nSTATE_FEATURES = \{(.*)\n\}\n\n",
    re.DOTALL,
)
_SIZE = slice(4, 8)  # in the file's header


def crfsuite_model(path: str) -> ExactCrfModel:
    sections = _SECTIONS.search(_dump_of(path))
    labels = in_label_order(re.split(r"\n +\d+: ", sections[1])[1:]) if sections else []
    if not sections or not labels:
        raise DamagedFile(path, "damaged: CRFsuite finds no labels in it")
    weight = re.compile(rf"(.*?) --> ({'|'.join(map(re.escape, labels))}): (-?\d+\.\d+)", re.DOTALL)
    transitions, states = (
        [weight.fullmatch(line) for line in section.split(f"\n  ({kind}) ")[1:]]
        for section, kind in ((sections[2], 1), (sections[3], 0))
    )
    place_of = {label: place for place, label in enumerate(labels)}
    if not all(transitions + states) or not all(found and found[1] in place_of for found in transitions):
        raise DamagedFile(path, "damaged: one of its weights cannot be read")
    entries = [(TRANSITIONS_NAME, place_of[found[1]], place_of[found[2]], found[3]) for found in transitions if found]
    entries += [(name_in_training(found[1]), MISSING, place_of[found[2]], found[3]) for found in states if found]

    names, previous_labels, own_labels, values = zip(*entries, strict=True) if entries else ([], [], [], [])
    features = named_features(list(set(names)))
    found_rows = np.searchsorted(features.keys, np.array(list(map(key_of, names)), np.uint64))
    rows, previous, own = (np.array(each, np.uint32).data for each in (found_rows, previous_labels, own_labels))
    addresses = Addresses(rows=rows, previous_labels=previous, labels=own)
    cells, order = np.unique(np.asarray(addresses.cells()), return_index=True)
    renames_bias = name_in_training(BIAS_NAME) in names
    return ExactCrfModel(
        **features.field_values(),
        type="lbfgs",
        options=new_learner("lbfgs", dict(_OPTIONS), SEED.default, MIX.default).settings.options | {BIAS.name: 0.0},
        input=CrfsuiteSpec(format="crfsuite", supervised=True, renames_bias=renames_bias or None),
        labels=labels,
        examples=len(features.keys),  # a guess, which usual features make about right; continuing needs one
        weights=Weights.from_columns(cells, [np.array(values, np.float32)[order]]),
        training=ExactTraining(round=0, objective=None),
    )


def _dump_of(path: str) -> str:
    extras.require("crfsuite")
    with open(path, "rb") as file:
        if int.from_bytes(file.read(_SIZE.stop)[_SIZE], "little") != Path(path).stat().st_size:
            raise DamagedFile(path, "damaged: this model of CRFsuite's is cut short, or too long")
    with TemporaryDirectory() as folder:
        dump = Path(folder, "dump")
        if subprocess.run([sys.executable, "-P", "-c", _DUMP, path, dump], capture_output=True).returncode:
            raise DamagedFile(path, "damaged: CRFsuite cannot read it")
        try:
            return dump.read_bytes().decode()
        except UnicodeDecodeError:
            raise DamagedFile(path, "the names of its features or labels are not UTF-8") from None
