"""The one list of all that a command reads, which guards what it writes. `make` and every tool have one."""

from collections.abc import Iterable

from perceptron.core.errors import UserError
from perceptron.core.files import check_output, statuses_of
from perceptron.core.own_files import check_replaces_model
from perceptron.core.privacy import privacy_mask
from perceptron.data.io.finding import Listing, find_listed
from perceptron.data.io.overrides import NO_OVERRIDES, Overrides


class CommandFiles:
    """It finds the sources of `input`, `dev` and `test`. A file that has another use is left out of their folders."""

    def __init__(
        self,
        input: str | None,
        dev: str | None = None,
        test: str | None = None,
        *,
        template: str | None = None,
        lexicon: str | None = None,
        model: str | None = None,
        starting_models: Iterable[str | None] = (),
        encoding: str = "utf-8",
        overrides: Overrides = NO_OVERRIDES,
        may_be_absent: bool = False,
    ) -> None:
        """`model` is one to apply. `starting_models` are those to train or mix, which the result may replace.

        Files `may_be_absent` for one of several ranks, since another's host may have them.
        """
        self._starting_models = list(filter(None, starting_models))
        if [input, template, model, *self._starting_models].count("-") > 1:
            raise UserError("only one file can be -, the standard input; give the others by name")
        others = [
            *filter(None, [template, model]),
            *(source.path for source in find_listed(lexicon or "", may_be_absent)),
        ]
        listings = training, *held_out = [Listing(pattern, may_be_absent) for pattern in (input, dev, test)]
        for listing in listings:
            listing.leave_out(others)
        _keep_apart(training, held_out)
        self.input, self.dev, self.test = (listing.sources(encoding, overrides) for listing in listings)
        self._kept = others + [path for listing in listings for path in listing.paths]

    def check_output(self, path: str) -> None:
        check_output(path, self._kept)

    def check_model_output(self, path: str) -> None:
        self.check_output(path)
        check_replaces_model(path)

    def privacy_mask(self, *outputs: str) -> int:
        """The permissions that these outputs must lack, to be no more readable than what was read."""
        return privacy_mask(statuses_of(self._kept + self._starting_models), outputs)


def _keep_apart(training: Listing, held_out: list[Listing]) -> None:
    """A file in both belongs to the one that names it more narrowly. Naming the same files twice is taken as meant."""
    training_files = training.identities()
    for listing in held_out:
        if training_files < listing.identities():
            listing.leave_out(training.paths)
        elif training_files != listing.identities():
            training.leave_out(listing.paths)
