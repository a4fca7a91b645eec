"""What a feature can see of a state. features.py names these, in this order."""

from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.learners.perceptron.parser.kernels.system cimport NOTHING, Side, State, Subtree, subtree_at

cdef enum:
    STACK_DEPTH = 4
    BUFFER_DEPTH = 3
    SIDES = 4  # the left and the right of the top of the stack, and of the subtree below it
    WORD_SLOTS = STACK_DEPTH + BUFFER_DEPTH + 2 * SIDES
    NUMBER_COUNT = 4 * SIDES + 2

cdef struct Atoms:
    const uint64_t* slots[WORD_SLOTS + 1]  # the attributes of some words, and last the `numbers`
    uint64_t numbers[NUMBER_COUNT]


cdef inline uint64_t distance_class(uint32_t first, uint32_t second) noexcept nogil:
    cdef uint32_t distance = second - first if second > first else first - second
    if not (first and second):
        return 0
    return 2 * (distance if distance < 6 else 6 if distance < 10 else 7 if distance < 20 else 8) + (second > first)


cdef inline void find_atoms(
    Atoms* atoms, const State* state, Buffer subtrees, size_t length, const uint64_t* attributes, size_t width
) noexcept nogil:
    """`attributes` is [1 + length, width], and begins with those of no word."""
    cdef const Subtree* top = subtree_at(subtrees, state.stack)
    cdef const Subtree* below = subtree_at(subtrees, top.next)
    cdef const Subtree* subtree = top
    cdef const Side* sides[SIDES]
    cdef uint32_t word, unread = state.unread
    cdef size_t i, slot
    for slot in range(STACK_DEPTH):
        atoms.slots[slot] = attributes + subtree.word * width
        subtree = subtree_at(subtrees, subtree.next)
    subtree = subtree_at(subtrees, state.swapped)
    for slot in range(STACK_DEPTH, STACK_DEPTH + BUFFER_DEPTH):
        word = subtree.word if subtree.word else unread if unread <= length else <uint32_t>NOTHING
        unread += not subtree.word
        atoms.slots[slot] = attributes + word * width
        subtree = subtree_at(subtrees, subtree.next)
    sides[0], sides[1], sides[2], sides[3] = &top.left, &top.right, &below.left, &below.right
    for i in range(SIDES):
        slot = STACK_DEPTH + BUFFER_DEPTH + 2 * i
        atoms.slots[slot], atoms.slots[slot + 1] = attributes + sides[i].words[0] * width, attributes + sides[i].words[1] * width
        atoms.numbers[4 * i], atoms.numbers[4 * i + 1] = sides[i].labels[0], sides[i].labels[1]
        atoms.numbers[4 * i + 2], atoms.numbers[4 * i + 3] = sides[i].count, sides[i].label_set
    atoms.numbers[4 * SIDES] = distance_class(below.word, top.word)
    atoms.numbers[4 * SIDES + 1] = state.swapped != NOTHING
    atoms.slots[WORD_SLOTS] = atoms.numbers
