"""The metrics: what each is called, how it is shown, and in which direction it improves.

A figure carries its metric with it, so a learner can define further ones in its own folder.
"""

from __future__ import annotations

from perceptron.core.records import Record, replace


class Metric(Record):
    name: str  # its key in `eval-mp --json`
    title: str
    higher_is_better: bool
    # A value is shown as `pattern.format(scale * value)`.
    pattern: str = "{:.7g}"
    scale: int = 1
    counts_class_weights: bool = False

    def of(self, value: float) -> Figure:
        return Figure(metric=self, value=value)

    def with_class_weights(self) -> Metric:
        name, title = f"class_weighted_{self.name}", f"class-weighted {self.title}"
        return replace(self, name=name, title=title, counts_class_weights=True)


class Figure(Record):
    metric: Metric
    value: float

    def is_better_than(self, other: Figure) -> bool:
        return self.value > other.value if self.metric.higher_is_better else self.value < other.value

    @property
    def number(self) -> str:
        return self.metric.pattern.format(self.metric.scale * self.value)

    def __str__(self) -> str:
        return f"{self.metric.title} {self.number}"


def percentage(name: str, title: str, higher_is_better: bool) -> Metric:
    return Metric(name=name, title=title, higher_is_better=higher_is_better, pattern="{:.2f}%", scale=100)


F1 = Metric(name="f1", title="F1", higher_is_better=True, pattern="{:.2f}", scale=100)
MICRO_F1 = replace(F1, name="micro_f1", title="micro F1")
MACRO_F1 = replace(F1, name="macro_f1", title="macro F1")
LOG_LOSS = Metric(name="log_loss", title="log-loss", higher_is_better=False, pattern="{:.4f}")
AUC = Metric(name="auc", title="AUC", higher_is_better=True, pattern="{:.4f}")
ACCURACY = percentage("accuracy", "accuracy", higher_is_better=True)
INERTIA = Metric(name="inertia", title="inertia", higher_is_better=False)
FUZZY_OBJECTIVE = Metric(name="fuzzy_objective", title="fuzzy objective", higher_is_better=False)
EXPLAINED_VARIANCE = percentage("explained_variance", "explained variance", higher_is_better=True)
RMSE = Metric(name="rmse", title="RMSE", higher_is_better=False, pattern="{:.5g}")
MAE = Metric(name="mae", title="MAE", higher_is_better=False, pattern="{:.5g}")
R_SQUARED = Metric(name="r_squared", title="R squared", higher_is_better=True, pattern="{:.4f}")
DEVIANCE = Metric(name="deviance", title="deviance", higher_is_better=False, pattern="{:.5g}")
