"""Counts the steps from one gold label to the next by their roles in chunks, which show the labels' scheme."""

cimport cython

from perceptron.data.chunk_labels import role_and_kind
from perceptron.data.schemes import LabelStep


@cython.final
cdef class StepTally:
    def __init__(self):
        self.names = []
        self.kinds = {}
        self.parts = Buffer()
        self.places = {}
        self.add_label("O")

    cdef int add_label(self, str name) except -1:
        role, kind = role_and_kind(name)
        cdef LabelParts parts = LabelParts(role=role, kind=self.kinds.setdefault(kind, len(self.kinds)))
        self.names.append(name)
        return self.parts.append(&parts, sizeof(LabelParts))

    def locate(self, place_at):
        """Finds the file and line of each step that is new since the last call. `place_at` takes a position."""
        for i in range(ROLES * ROLES * 2):
            if self.steps[i].count and i not in self.places:
                self.places[i] = place_at(self.steps[i].position)

    def located_steps(self):
        return [
            LabelStep(
                before=i // 2 // ROLES,
                after=i // 2 % ROLES,
                same_kind=bool(i % 2),
                count=self.steps[i].count,
                file=file,
                line=line,
                text=self.describe(self.steps[i].before, self.steps[i].after),
            )
            for i, (file, line) in sorted(self.places.items())
        ]

    def describe(self, before, after):
        if not before:
            return f"{self.names[after]} starts a sentence"
        return f"{self.names[after]} follows {self.names[before]}" if after else f"{self.names[before]} ends a sentence"
