"""The flags that several learners of linear models share."""

from perceptron.core.options import PRIOR, ListOption, Option, OptionValues, one_of, optional, real, switch
from perceptron.data.description import LearnerNeeds
from perceptron.data.specs import LOSS_BY_QUANTITY, STANDARDISED, is_text

AUTO = "auto"

BIAS = Option("bias", 1.0, real(0), "the value of a constant feature added to every row; 0 for none")
# The same flag, for the learners that have a penalty.
INTERCEPT = optional(
    "bias", real(0), "the value of a constant feature whose weight is penalised; by default an intercept that is not"
)


def _parse_c(text: str) -> float | str:
    try:
        return AUTO if text.strip().lower() == AUTO else real(0, above=True)(text)
    except ValueError as error:
        raise ValueError(f"{error}, or {AUTO}") from None


C: Option[float | str] = Option(
    "c",
    AUTO,
    _parse_c,
    "the weight of the loss against the penalty, as in LIBLINEAR; auto learns the penalty, and a CRF has 1 by default",
)
L1 = Option("l1", 0.0, real(0), "the weight of the penalty |w|_1, which sets many weights to exactly 0")
L2 = Option("l2", 1.0, real(0), "the weight of the penalty |w|^2 / 2; twice CRFsuite's c2")
PAIRS = optional(
    "pairs",
    one_of("all", "seen"),
    "which pairs of a feature and a label have weights: all, or those seen together, as by default in a CRF",
)
_QUANTITY_BY_LOSS = {loss: quantity for quantity, loss in LOSS_BY_QUANTITY.items()}
LOSS = Option(
    "loss", "logistic", one_of("logistic", *_QUANTITY_BY_LOSS), "logistic, squared, poisson, tweedie or gamma"
)
REGRESSION_LOSS = Option("loss", "squared", one_of(*_QUANTITY_BY_LOSS), "squared, poisson, tweedie or gamma")


def _parse_power(text: str) -> float:
    if not 1 < (power := real(1, 2)(text)) < 2:
        raise ValueError("expected a number between 1 and 2; those two are --loss poisson and --loss gamma")
    return power


_USUAL_POWER = 1.5
POWER = optional(
    "power", _parse_power, f"for --loss tweedie: the variance is this power of the mean; by default {_USUAL_POWER}"
)
REMEMBER = optional("remember", real(0, 1000), "how much the old data of INIT counts: by default 1; 0 forgets it")
STANDARD_ERRORS = Option("standard_errors", False, switch, "keep what dump-mp --summary needs for standard errors")


def _parse_crosses(text: str) -> str:
    crosses = [cross.strip() for cross in text.split(",")]
    if not all(len(cross) == 2 and is_text(cross) for cross in crosses):
        raise ValueError("expected the first letters of two namespaces, as in ab; or several, as in ab,cd")
    return ",".join(sorted({"".join(sorted(cross)) for cross in crosses}))


CROSS = ListOption("cross", None, _parse_crosses, "cross two vw namespaces by their first letters; a colon is any")


def learns_penalty(options: OptionValues) -> bool:
    return options.get(C.name) == AUTO


def cost_of(options: OptionValues) -> float:
    """The factor of the loss. Where the penalty is learned, its strengths take the place of that."""
    c = C.value_in(options)
    return 1.0 if isinstance(c, str) else c


def with_implied_c(options: OptionValues, given: OptionValues) -> OptionValues:
    """Whoever sets a part of the penalty, or asks for standard errors, means a fixed objective unless --c says not."""
    is_fixed = L1.name in given or L2.name in given or given.get(PRIOR.name) or given.get(STANDARD_ERRORS.name)
    return options | {C.name: 1.0} if is_fixed and learns_penalty(options) and C.name not in given else options


def variance_power(options: OptionValues) -> float:
    """A regression takes a label's variance to grow as this power of its mean."""
    powers = {"poisson": 1.0, "tweedie": POWER.value_in(options) or _USUAL_POWER, "gamma": 2.0}
    return powers.get(LOSS.value_in(options), 0.0)


def bias_of(options: OptionValues) -> float:
    """The value of the constant feature."""
    given = INTERCEPT.value_in(options)
    return 1.0 if given is None else given


def remembered_share(options: OptionValues) -> float:
    given = REMEMBER.value_in(options)
    return 1.0 if given is None else given


def needs_of(options: OptionValues) -> LearnerNeeds:
    crosses = CROSS.value_in(options)
    return LearnerNeeds(
        supervised=True,
        numbers=STANDARDISED,
        quantity=_QUANTITY_BY_LOSS.get(LOSS.value_in(options)),
        intercept=bias_of(options) != 0,
        learns_penalty=learns_penalty(options),
        crosses=crosses.split(",") if crosses else None,
    )
