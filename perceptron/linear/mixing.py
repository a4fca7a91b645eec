"""Linear models that were trained apart, brought together by feature and label name."""

from collections.abc import Iterable

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.names import collect_names
from perceptron.core.kernels.sorted_keys import find_keys
from perceptron.core.store import Bundle
from perceptron.data.dataset import in_label_order

_LOGISTIC = ("logistic", "tron")
_NOT_COLUMNS = ("keys", "names", "name_ends", "cells")
# Of a table: how its formula was typed and its file laid out, and what the formula came to.
_INCIDENTAL = ("formula", "given_names", "weight", "dates", "categories")
_FROM_FORMULA = ("label", "comparison", "columns", "terms")


def aligned(model: Bundle, keys: memoryview, labels: list[str]) -> dict[str, np.ndarray]:
    """A model's cells and columns, for a superset of its keys and labels.

    Keys and labels are always kept in order, so the cells stay in order too.
    """
    position = {label: number for number, label in enumerate(labels)}
    label_map = np.array([position[label] for label in model.meta["labels"]], np.uint64)
    previous_map = np.concatenate([np.zeros(1, np.uint64), label_map + 1])
    rows = np.asarray(find_keys(keys, model["keys"])).astype(np.uint64)
    cells = np.asarray(model["cells"])
    columns = {name: np.asarray(model[name]) for name in model if name not in _NOT_COLUMNS}
    if model.meta["type"] in _LOGISTIC and len(model.meta["labels"]) == 2 < len(labels):
        # The binary form has weights for the second label alone, which would make each new label a twin of the first.
        cells = np.column_stack([cells - 1, cells]).ravel()
        columns = {name: np.column_stack([-column / 2, column / 2]).ravel() for name, column in columns.items()}
    cells = rows[cells >> 32] << 32 | previous_map[cells >> 16 & 0xFFFF] << 16 | label_map[cells & 0xFFFF]
    return {"cells": cells} | columns


def check_alike(models: dict[str, Bundle], kind: str | None) -> None:
    (first_path, first), *_ = models.items()
    for path, model in models.items():
        if model.meta["type"] != (kind or first.meta["type"]):
            raise UserError(f"{path}: is a model of type {model.meta['type']}, not {kind or first.meta['type']}")
        if "cells" not in model:
            raise UserError(f"{path}: models of type {model.meta['type']} cannot be mixed; train with make instead")
        if setting := _difference(first, model):
            remedy = "; train each with --init from one model, whose scales they keep" * (setting == "scaling")
            raise UserError(f"{path}: differs from {first_path} in its {setting}, so they cannot be mixed{remedy}")


def _difference(first: Bundle, second: Bundle) -> str | None:
    """A setting that makes their weights mean different things."""
    ours, theirs = ({**each.meta["input"], "bias": each.meta["options"]["bias"]} for each in (first, second))
    names = [name for name in ("format", "template", *ours) if name not in _INCIDENTAL]
    found = next((name for name in names if ours.get(name) != theirs.get(name)), None)
    return "formula" if "formula" in ours and found in _FROM_FORMULA else found


def _brought_together(models: list[Bundle]) -> tuple[Bundle, list[dict[str, np.ndarray]]]:
    """(the labels, keys, names and cells of them all, each one's columns in those rows and labels)."""
    keys = _union(np.asarray(model["keys"]) for model in models).data
    labels = in_label_order({label for model in models for label in model.meta["labels"]})
    tables = [aligned(model, keys, labels) for model in models]
    arrays = {"keys": keys, "cells": _union(table["cells"] for table in tables).data}
    arrays["names"], arrays["name_ends"] = collect_names(keys, models)
    return Bundle({"labels": labels}, arrays), tables


def with_prior(start: Bundle, prior: Bundle, prior_path: str) -> Bundle:
    """The model to start from, with the other's weights as a second column."""
    if prior.meta["type"] not in _LOGISTIC:
        raise UserError(f"{prior_path}: --prior needs a logistic or tron model, not {prior.meta['type']}")
    if start.meta["type"] not in _LOGISTIC:
        return start  # which the learner will refuse
    if setting := _difference(start, prior):
        raise UserError(f"{prior_path}: differs in its {setting} from the model to continue from")
    union, tables = _brought_together([start, prior])
    columns = np.zeros((2, len(union["cells"])), np.float32)
    for column, table in zip(columns, tables, strict=True):
        column[np.searchsorted(union["cells"], table["cells"])] = table["weight"]
    return Bundle(start.meta, {"weight": columns[0], "prior": columns[1]}) | union


def _union(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Of ascending arrays. A stable sort merges their runs, where `np.unique` would hash them, many times slower."""
    joined = np.sort(np.concatenate(list(arrays)), kind="stable")
    return np.concatenate([joined[:1], joined[1:][joined[1:] != joined[:-1]]])


def mix_models(models: list[Bundle], shares: list[float], start: Bundle | None) -> Bundle:
    """The weighted mean. Given their common `start`, a weight is the mean over just the models that changed it."""
    union, tables = _brought_together(models + ([start] if start else []))
    cells = np.asarray(union["cells"])
    names = [name for name in tables[0] if name != "cells"]
    moving = "current" if "current" in names else "weight"  # an average drifts even where training changed nothing

    def spread(table: dict[str, np.ndarray]) -> np.ndarray:
        full = np.zeros((len(names), len(cells)))
        full[:, np.searchsorted(cells, table["cells"])] = [table[name] for name in names]
        return full

    # An empty shard weighs nothing, unless nothing else has weight.
    trained_shares = [share * bool(model.meta["examples"]) for share, model in zip(shares, models, strict=True)]
    shares = trained_shares if any(trained_shares) else shares
    origin = spread(tables[-1])[names.index(moving)] if start else None
    total, changed_total = np.zeros((2, len(names), len(cells)))
    changed_share = np.zeros(len(cells))
    for table, share in zip(tables, shares, strict=False):
        values = spread(table)
        total += share * values
        if origin is not None:
            voice = share * (values[names.index(moving)] != origin)
            changed_total += voice * values
            changed_share += voice
    mean = np.divide(changed_total, changed_share, out=total / sum(shares), where=changed_share > 0)
    arrays = dict(zip(names, mean.astype(np.float32), strict=True))
    furthest = max(models, key=lambda model: (bool(model.meta["examples"]), model.meta["training"]["round"]))
    return Bundle(furthest.meta | {"examples": sum(model.meta["examples"] for model in models)}, arrays) | union
