"""One epoch of the averaged perceptron, and the mixing of its results. A row is a sentence of one token."""

cimport cython
from libc.math cimport sqrtf
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.data.kernels.builder cimport BIAS_ID, TRANSITIONS_ID
from perceptron.linear.kernels.decoder cimport Decoder, pair_column
from perceptron.data.kernels.examples cimport Examples
from perceptron.core.kernels.keytable cimport KeyTable

from perceptron.core.kernels.buffers import zeros

cdef struct Change:
    float final   # how far the weight moved in the epoch
    float mean    # how far it had moved, on average over the epoch's steps
    float shards  # 1; a sum of changes then says how many shards moved the weight

CHANGE_WIDTH = sizeof(Change) // sizeof(float)


@cython.final
cdef class Epoch:
    cdef Decoder decoder
    cdef Examples examples
    cdef const float[::1] class_weights
    cdef uint32_t[::1] rows  # by local id
    cdef bint transitions
    cdef KeyTable cells
    cdef Buffer changes, path
    cdef float remaining  # the share of the epoch's steps that an update made now will count in

    def __init__(self, Decoder decoder, const float[::1] class_weights, bint transitions):
        self.decoder, self.examples = decoder, decoder.examples
        self.class_weights, self.transitions = class_weights, transitions
        self.cells, self.changes, self.path = KeyTable(), Buffer(), Buffer()
        self.rows = zeros("I", self.examples.feature_count)
        cdef size_t i
        for i in range(self.examples.feature_count):
            self.rows[self.examples.ids[i]] = self.examples.rows[i]

    def run(self, const uint32_t[::1] order, float margin):
        """Trains on the records in this order. Returns (cells, changes, how many examples needed an update).

        The right label must win each example by `margin` times the example's squared length.
        """
        cdef size_t step, first, length, token, wrong = 0, count = len(order)
        cdef const uint32_t* bounds = self.examples.bounds
        cdef float* scores
        cdef uint32_t* path
        with nogil:
            for step in range(count):
                first = bounds[order[step]] if bounds else order[step]
                length = bounds[order[step] + 1] - first if bounds else 1
                if step + 8 < count and not bounds:
                    prefetch(self.examples.offsets + order[step + 8])
                    prefetch(self.examples.labels + order[step + 8])
                    prefetch(self.examples.features + self.examples.offsets[order[step + 4]])
                elif step + 8 < count:
                    self.expect_sentences(&order[step])
                scores = self.decoder.score_tokens(first, length)
                for token in range(length if margin else 0):
                    scores[token * self.decoder.width + self.examples.label(first + token)] -= (
                        margin * self.squared_length(first + token)
                    )
                self.path.size = 0
                path = <uint32_t*>self.path.extend(4 * length)
                self.decoder.best_path(first, length, path)
                self.remaining = <double>(count - step) / count
                wrong += self.correct(first, length, path)
        return (*self.sorted_changes(), wrong)

    cdef void expect_sentences(self, const uint32_t* order) noexcept nogil:
        """A sentence's bounds lead to its offsets and those to its features, so each is fetched a step earlier."""
        cdef const uint32_t* bounds = self.examples.bounds
        cdef size_t i
        prefetch(bounds + order[3])
        for i in range(bounds[order[2]], bounds[order[2] + 1] + 16, 16):
            prefetch(self.examples.offsets + i)
            prefetch(self.examples.labels + i)
        for i in range(self.examples.offsets[bounds[order[1]]], self.examples.offsets[bounds[order[1] + 1]], 16):
            prefetch(self.examples.features + i)

    cdef float squared_length(self, size_t example) noexcept nogil:
        cdef size_t i, start = self.examples.offsets[example], end = self.examples.offsets[example + 1]
        cdef float total = self.decoder.bias * self.decoder.bias
        if self.examples.values == NULL:
            return total + (end - start)
        for i in range(start, end):
            total += self.examples.values[i] * self.examples.values[i]
        return total

    cdef Py_ssize_t correct(self, size_t first, size_t length, const uint32_t* path) except -1 nogil:
        """Moves the weights toward the right labels and away from `path`. Returns how many differ."""
        cdef size_t token, example, i, wrong = 0
        cdef uint32_t label, previous = 0, right, found
        cdef float rate
        for token in range(length):
            example = first + token
            label = self.examples.label(example)
            rate = self.examples.weight(example) * self.class_weights[label]
            if path[token] != label:
                wrong += 1
                self.update(BIAS_ID, label, path[token], rate * self.decoder.bias)
                for i in range(self.examples.offsets[example], self.examples.offsets[example + 1]):
                    self.cells.expect(<uint64_t>self.rows[self.examples.features[i]] << 32 | label)
                    self.cells.expect(<uint64_t>self.rows[self.examples.features[i]] << 32 | path[token])
                for i in range(self.examples.offsets[example], self.examples.offsets[example + 1]):
                    self.update(self.examples.features[i], label, path[token], rate * self.examples.value(i))
            if token and (path[token] != label or path[token - 1] != previous):
                right, found = pair_column(previous, label), pair_column(path[token - 1], path[token])
                if self.transitions:
                    self.update(TRANSITIONS_ID, right, found, rate)
                if self.examples.pair_offsets:
                    for i in range(self.examples.pair_offsets[example], self.examples.pair_offsets[example + 1]):
                        self.update(self.examples.pairs[i], right, found, rate)
            previous = label
        return wrong

    cdef inline int update(self, uint32_t feature, uint32_t right, uint32_t found, float amount) except -1 nogil:
        if amount != 0 and self.rows[feature] != NONE:
            self.move(feature, right, amount)
            self.move(feature, found, -amount)
        return 0

    cdef inline int move(self, uint32_t feature, uint32_t column, float amount) except -1 nogil:
        cdef float* weight = self.decoder.weight(feature, column)
        weight[0] += amount
        cdef size_t at = self.cells.intern(<uint64_t>self.rows[feature] << 32 | column)
        if at * sizeof(Change) == self.changes.size:
            (<Change*>self.changes.extend(sizeof(Change)))[0] = Change(0, 0, 1)
        cdef Change* change = <Change*>self.changes.data + at
        change.final += amount
        change.mean += amount * self.remaining
        return 0

    cdef tuple sorted_changes(self):
        cells, ids, _ = self.cells.in_order()
        cdef const uint32_t[::1] order = ids
        cdef Buffer changes = Buffer(self.changes.size)
        cdef Py_ssize_t i
        with nogil:
            for i in range(len(order)):
                changes.append(<Change*>self.changes.data + order[i], sizeof(Change))
        return cells, changes.view("f")


def mix(
    state, const uint64_t[::1] changed, const float[::1] changes, float shards, float momentum, float round_share,
):
    """The next round's columns, from the sum of the shards' changes.

    A change is divided by `shards`. If that is 0, a change that n shards made is divided by (n + sqrt(n)) / 2:
    halfway between n, which suits changes that repeat each other, and sqrt(n), which suits unrelated ones. That is
    less than twice the mean, beyond which rounds swing ever wider. The round's mean weights make up `round_share`
    of the new average.
    """
    cdef const uint64_t[::1] cells = state["cells"]
    cdef const float[::1] average = state["weight"], current = state["current"], velocity = state["velocity"]
    cdef size_t i = 0, j = 0, count = 0, old_count = len(cells), changed_count = len(changed)
    cdef size_t most = old_count + changed_count
    cdef Buffer new_cells = Buffer(8 * most), new_average = Buffer(4 * most)
    cdef Buffer new_current = Buffer(4 * most), new_velocity = Buffer(4 * most)
    cdef uint64_t old_cell, changed_cell, END = <uint64_t>-1
    cdef Change change
    cdef float divisor, was_average, was_current, moved
    with nogil:
        while i < old_count or j < changed_count:
            old_cell = cells[i] if i < old_count else END
            changed_cell = changed[j] if j < changed_count else END
            was_average = was_current = moved = 0
            change = Change(0, 0, 1)
            if old_cell <= changed_cell:
                was_average, was_current, moved = average[i], current[i], momentum * velocity[i]
                i += 1
            if changed_cell <= old_cell:
                change = (<const Change*>&changes[0])[j]
                j += 1
            divisor = shards if shards else (change.shards + sqrtf(change.shards)) / 2
            moved += change.final / divisor
            (<uint64_t*>new_cells.data)[count] = min(old_cell, changed_cell)
            (<float*>new_average.data)[count] = was_average + round_share * (was_current + change.mean / divisor - was_average)
            (<float*>new_current.data)[count] = was_current + moved
            (<float*>new_velocity.data)[count] = moved
            count += 1
    new_cells.size = 8 * count
    new_average.size = new_current.size = new_velocity.size = 4 * count
    return {
        "cells": new_cells.view("Q"), "weight": new_average.view("f"),
        "current": new_current.view("f"), "velocity": new_velocity.view("f"),
    }
