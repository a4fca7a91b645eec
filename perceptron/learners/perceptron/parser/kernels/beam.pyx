"""Parsing with a beam, and training by max-violation updates (Huang, Fayong and Guo 2012).

The beam ranks sequences of actions. An arc gets its label as it is made, from a perceptron of its own.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from perceptron.core.kernels.buffers cimport NONE, Buffer, prefetch
from perceptron.learners.perceptron.hashed.kernels.table cimport HashedTable, joined
from perceptron.learners.perceptron.parser.kernels.atoms cimport NUMBER_COUNT, WORD_SLOTS, Atoms, find_atoms
from perceptron.learners.perceptron.parser.kernels.oracle cimport Oracle
from perceptron.learners.perceptron.parser.kernels.system cimport (
    ACTION_COUNT, LEFT, RIGHT, State, Subtree, allows, first_state, is_final, subtree_at, take,
)

from perceptron.core.kernels.buffers import zeros
from perceptron.learners.perceptron.hashed.kernels.table import WIDEST_ROW

cdef enum:
    WIDEST = 64
    MOST_FEATURES = 1024
    WAIT = ACTION_COUNT  # what a final state does while others go on

WIDEST_BEAM = WIDEST

cdef struct Step:
    State state  # after the action
    double score
    uint32_t previous
    uint32_t action, label
    bint is_right  # in training: whether all its actions are the oracle's

# The features are lists of numbers: how many atoms each has, and then the slot and the place of each of those.
cdef struct Features:
    const uint32_t* words
    size_t count


@cython.final
cdef class Beam:
    """It parses the sentences of one shard. `attributes` is [words, width], and `root_label` may be NONE."""

    cdef HashedTable table
    cdef const uint32_t[::1] action_words, label_words, bounds
    cdef Features of_actions, of_labels
    cdef const uint64_t[::1] all_attributes
    cdef size_t width, size, label_count
    cdef uint32_t root_label  # which the root has, and no other word
    # Of the current sentence.
    cdef size_t length
    cdef Buffer attributes, subtrees, steps, label_scores
    cdef const float* rows[MOST_FEATURES]  # of the features that were found last

    def __init__(
        self, HashedTable table not None, const uint32_t[::1] of_actions, const uint32_t[::1] of_labels,
        const uint64_t[::1] attributes, size_t width, const uint32_t[::1] bounds, size_t size, size_t label_count,
        uint32_t root_label,
    ):
        if not (0 < size <= WIDEST and 0 < label_count <= WIDEST_ROW and len(attributes) == bounds[len(bounds) - 1] * width):
            raise ValueError("the parser's sizes are out of range")
        self.table, self.all_attributes, self.bounds = table, attributes, bounds
        self.action_words, self.label_words = of_actions, of_labels
        self.of_actions, self.of_labels = checked_features(of_actions, width), checked_features(of_labels, width)
        self.width, self.size, self.label_count, self.root_label = width, size, label_count, root_label
        self.attributes, self.subtrees, self.steps, self.label_scores = Buffer(), Buffer(), Buffer(), Buffer()
        self.label_scores.extend(label_count * sizeof(float))

    def parse(self):
        """Returns each word's head and label."""
        cdef size_t sentence, count = self.bounds[len(self.bounds) - 1]
        cdef uint32_t[::1] heads = zeros("I", count), labels = zeros("I", count)
        cdef const Step* step
        cdef const Subtree* top
        cdef uint32_t below, word
        with nogil:
            for sentence in range(<size_t>len(self.bounds) - 1):
                self.begin(sentence)
                step = self.step_at(self.search(NULL, 0, 0, NULL))
                while step != self.step_at(0):
                    top = subtree_at(self.subtrees, self.step_at(step.previous).state.stack)
                    below = subtree_at(self.subtrees, top.next).word
                    if step.action == LEFT or step.action == RIGHT:
                        word = self.bounds[sentence] + (below if step.action == LEFT else top.word) - 1
                        heads[word], labels[word] = top.word if step.action == LEFT else below, step.label
                    step = self.step_at(step.previous)
        return heads.base, labels.base

    def train(
        self, const uint32_t[::1] order, const uint32_t[::1] heads, const uint32_t[::1] labels, float margin, float label_margin
    ):
        """Makes one pass over these sentences. Returns how many words those have whose parse needed an update."""
        cdef Oracle oracle = Oracle()
        cdef size_t done, first, updates = 0, count = self.bounds[len(self.bounds) - 1]
        if not len(heads) == len(labels) == count or max(labels) >= self.label_count:
            raise ValueError("the trees do not fit the words")
        cdef uint32_t wrong, right
        with nogil:
            for done in range(<size_t>len(order)):
                self.table.remaining_share = 1 - <double>done / len(order)
                self.begin(order[done])
                first = self.bounds[order[done]]
                oracle.find_actions(&heads[first], self.length)
                self.follow(oracle.actions.data, oracle.actions.size, &labels[first], label_margin * self.of_labels.count)
                wrong = self.search(oracle.actions.data, oracle.actions.size, margin * self.of_actions.count, &right)
                if not self.step_at(wrong).is_right:
                    self.update(wrong, right)
                    updates += self.length
        return updates

    cdef inline Step* step_at(self, size_t place) noexcept nogil:
        return <Step*>self.steps.data + place

    cdef int begin(self, size_t sentence) except -1 nogil:
        cdef size_t i, first = self.bounds[sentence]
        self.length = self.bounds[sentence + 1] - first
        self.attributes.size = self.steps.size = 0
        for i in range(self.width):
            self.attributes.append64(1)  # for no word, where 0 is for an unknown one
        self.attributes.append(&self.all_attributes[first * self.width], self.length * self.width * sizeof(uint64_t))
        cdef Step step = Step(state=first_state(self.subtrees), score=0, previous=0, action=WAIT, label=0, is_right=True)
        return self.steps.append(&step, sizeof(Step))

    cdef inline void find_rows(self, const State* state, Features features, uint64_t kind) noexcept nogil:
        cdef Atoms atoms
        cdef const uint32_t* word = features.words
        cdef size_t feature, _
        cdef uint64_t key
        find_atoms(&atoms, state, self.subtrees, self.length, <uint64_t*>self.attributes.data, self.width)
        for feature in range(features.count):
            key = (kind * MOST_FEATURES + feature) << 40
            for _ in range(word[0]):
                key = joined(key, atoms.slots[word[1]][word[2]])
                word += 2
            word += 1
            self.rows[feature] = self.table.row(key)
            prefetch(self.rows[feature])

    cdef inline void score_actions(self, const State* state, float* scores) noexcept nogil:
        cdef size_t feature, action
        cdef float[ACTION_COUNT] sums = [0, 0, 0, 0]
        self.find_rows(state, self.of_actions, 0)
        for feature in range(self.of_actions.count):
            for action in range(ACTION_COUNT):
                sums[action] += self.rows[feature][action]
        memcpy(scores, sums, sizeof(sums))

    cdef uint32_t best_label(self, const State* state, uint32_t action, uint32_t handicapped, float handicap) noexcept nogil:
        """For the arc that the action makes. It leaves the labels' scores, less the handicap, and their rows."""
        cdef float* scores = <float*>self.label_scores.data
        cdef size_t feature, label, count = self.label_count
        cdef const float* row
        if self.makes_root(state):
            return self.root_label
        self.find_rows(state, self.of_labels, action)
        memset(scores, 0, count * sizeof(float))
        for feature in range(self.of_labels.count):
            row = self.rows[feature]
            for label in range(count):
                scores[label] += row[label]
        if self.root_label < count:
            scores[self.root_label] = -INFINITY
        if handicapped < count:
            scores[handicapped] -= handicap
        return highest(scores, count)

    cdef inline bint makes_root(self, const State* state) noexcept nogil:
        return self.root_label < self.label_count and not subtree_at(self.subtrees, state.stack).next

    cdef int add_step(self, Step step, uint32_t label) except -1 nogil:
        """Takes a step that has all but its state and its label."""
        step.state, step.label = self.step_at(step.previous).state, label
        if step.action != WAIT:
            take(&step.state, step.action, label, self.subtrees)
        return self.steps.append(&step, sizeof(Step))

    cdef int follow(self, const char* actions, size_t count, const uint32_t* labels, float margin) except -1 nogil:
        """Makes the oracle's actions the first steps, and learns the labels of their arcs."""
        cdef float[ACTION_COUNT] scores
        cdef Step step = self.step_at(0)[0]
        cdef State state
        cdef const Subtree* top
        cdef uint32_t right, label
        cdef size_t at, feature
        for at in range(count):
            state, label = self.step_at(at).state, 0
            self.score_actions(&state, scores)
            step.previous, step.action, step.score = at, actions[at], step.score + scores[<size_t>actions[at]]
            if step.action == LEFT or step.action == RIGHT:
                top = subtree_at(self.subtrees, state.stack)
                right = labels[(subtree_at(self.subtrees, top.next).word if step.action == LEFT else top.word) - 1]
                label = self.best_label(&state, step.action, right, margin)
                if label != right and right != self.root_label and not self.makes_root(&state):
                    for feature in range(self.of_labels.count):
                        self.table.move(self.rows[feature] + right, 1)
                        self.table.move(self.rows[feature] + label, -1)
                    # Later actions see the label that prediction would give.
                    (<float*>self.label_scores.data)[right] += margin
                    label = highest(<float*>self.label_scores.data, self.label_count)
            self.add_step(step, label)
        return 0

    cdef Py_ssize_t search(self, const char* actions, size_t count, float margin, uint32_t* right) except -1 nogil:
        """Returns the best final step.

        Given the oracle's actions, a path gains the margin where it leaves them. Unless the oracle's path wins, it
        returns the step that leads that path by the most, and sets `right` to the step that it leads.
        """
        cdef Step[WIDEST] best
        cdef float[ACTION_COUNT] scores
        cdef const Step* step
        cdef size_t place, action, kept, first = 0, end = 1, time = 0, worst = 0
        cdef double lead, largest_lead = -INFINITY
        cdef bint goes_on = True, is_right
        cdef bint is_cut_short = actions and not is_final(&self.step_at(count).state, self.length)
        while not (is_cut_short and time == count):
            kept, goes_on = 0, False
            for place in range(first, end):
                step = self.step_at(place)
                if is_final(&step.state, self.length):
                    kept = keep(best, kept, self.size, place, WAIT, step.score, step.is_right)
                    continue
                goes_on = True
                self.score_actions(&step.state, scores)
                for action in range(ACTION_COUNT):
                    if allows(&step.state, action, self.subtrees, self.length):
                        is_right = step.is_right and time < count and <size_t>actions[time] == action
                        lead = scores[action] + margin * (step.is_right and not is_right)
                        kept = keep(best, kept, self.size, place, action, step.score + lead, is_right)
            if not goes_on:
                break
            first, time = self.steps.size // sizeof(Step), time + 1
            end = first + kept
            for place in range(kept):
                action = best[place].action
                self.add_step(
                    best[place],
                    self.best_label(&self.step_at(best[place].previous).state, action, NONE, 0) if action == LEFT or action == RIGHT else 0,
                )
            if actions and not best[0].is_right:
                lead = best[0].score - self.step_at(min(time, count)).score
                if lead > largest_lead:
                    largest_lead, worst, right[0] = lead, first, min(time, count)
        return worst if worst and not self.step_at(first).is_right else first

    cdef int update(self, uint32_t wrong, uint32_t right) except -1 nogil:
        """Lowers the actions of the wrong path, and raises those of the oracle's, from where they part."""
        cdef uint32_t shared = 0
        while not self.step_at(wrong).is_right:
            self.move_action(self.step_at(wrong), -1)
            wrong = self.step_at(wrong).previous
        while wrong:
            shared, wrong = shared + 1, self.step_at(wrong).previous
        while right > shared:
            self.move_action(self.step_at(right), 1)
            right -= 1
        return 0

    cdef int move_action(self, const Step* step, float amount) except -1 nogil:
        cdef size_t feature
        if step.action != WAIT:
            self.find_rows(&self.step_at(step.previous).state, self.of_actions, 0)
            for feature in range(self.of_actions.count):
                self.table.moved_cells.prefetch_slot(self.rows[feature] + step.action - self.table.weights)
            for feature in range(self.of_actions.count):
                self.table.move(self.rows[feature] + step.action, amount)
        return 0


cdef inline uint32_t highest(const float* scores, size_t count) noexcept nogil:
    cdef size_t at, best = 0
    for at in range(count):
        if scores[at] > scores[best]:
            best = at
    return best


cdef inline size_t keep(
    Step* best, size_t count, size_t most, uint32_t previous, uint32_t action, double score, bint is_right
) noexcept nogil:
    """Puts a step among the best, which are in order, if it belongs there. Returns how many they then are."""
    cdef size_t place = count
    while place and score > best[place - 1].score:
        if place < most:
            best[place] = best[place - 1]
        place -= 1
    if place < most:
        best[place].previous, best[place].action, best[place].score, best[place].is_right = previous, action, score, is_right
    return min(count + 1, most)


cdef Features checked_features(const uint32_t[::1] words, size_t width) except *:
    cdef size_t count = 0, at = 0, end, size = len(words)
    while at < size:
        end, count = at + 1 + 2 * <size_t>words[at], count + 1
        if end > size or count > MOST_FEATURES:
            raise ValueError("its features are too many, or not whole")
        for at in range(at + 1, end, 2):
            if words[at] > WORD_SLOTS or words[at + 1] >= (NUMBER_COUNT if words[at] == WORD_SLOTS else width):
                raise ValueError("a feature is not known")
        at = end
    return Features(&words[0], count)
