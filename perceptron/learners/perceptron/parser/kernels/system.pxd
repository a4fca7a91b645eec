"""The transition system: arc-standard, with a swap that lets arcs cross (Nivre 2009).

A state has a stack of subtrees, and a buffer of the words that are still to come. It is never changed, so the states of
a beam share what they have in common.
"""

from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport Buffer

cdef enum:
    SHIFT  # the first of the buffer goes on the stack
    LEFT   # the top of the stack becomes the head of the one below it
    RIGHT  # the other way round. The last word of all becomes the root
    SWAP   # the one below the top goes back to the buffer
    ACTION_COUNT

cdef enum:
    NOTHING = 0  # no subtree, and no word: words count from 1
    # Parsing takes linear time, since it may swap only so often. That allows any tree of 19 words, and far more in practice.
    SWAPS_A_WORD = 4
    FREE_SWAPS = 100

cdef struct Side:
    uint32_t words[2]   # the two children that were attached last, the latest first
    uint32_t labels[2]  # theirs, plus 1
    uint32_t count
    uint32_t label_set  # a hash of which labels they all have

cdef struct Subtree:
    uint32_t word
    uint32_t next  # in its list
    Side left, right

cdef struct State:
    uint32_t stack    # a list of subtrees
    uint32_t swapped  # likewise: the front of the buffer
    uint32_t unread   # the first word of the rest of the buffer
    uint32_t swaps


cdef inline Subtree* subtree_at(Buffer subtrees, uint32_t place) noexcept nogil:
    return <Subtree*>subtrees.data + place


cdef inline State first_state(Buffer subtrees) except * nogil:
    subtrees.size = 0
    subtrees.append_zeros(sizeof(Subtree))
    return State(stack=NOTHING, swapped=NOTHING, unread=1, swaps=0)


cdef inline bint is_final(const State* state, size_t length) noexcept nogil:
    return not state.stack and not state.swapped and state.unread > length


cdef inline bint allows(const State* state, int action, Buffer subtrees, size_t length) noexcept nogil:
    cdef const Subtree* top = subtree_at(subtrees, state.stack)
    cdef bint has_buffer = state.swapped or state.unread <= length
    if action == SHIFT:
        return has_buffer
    if action == SWAP:  # two words are swapped only once
        return top.next and subtree_at(subtrees, top.next).word < top.word and state.swaps < SWAPS_A_WORD * length + FREE_SWAPS
    return top.next or (action == RIGHT and state.stack and not has_buffer)


cdef inline uint32_t pushed(Buffer subtrees, Subtree subtree, uint32_t next) except 0 nogil:
    subtree.next = next
    subtrees.append(&subtree, sizeof(Subtree))
    return subtrees.size // sizeof(Subtree) - 1


cdef inline void attach(Side* side, uint32_t word, uint32_t label) noexcept nogil:
    side.words[1], side.labels[1] = side.words[0], side.labels[0]
    side.words[0], side.labels[0] = word, label + 1
    side.count += 1
    side.label_set |= <uint32_t>1 << ((label + 1) * <uint32_t>2654435761U >> 27)


cdef inline int take(State* state, int action, uint32_t label, Buffer subtrees) except -1 nogil:
    """Makes the state the one that follows it."""
    cdef Subtree top = subtree_at(subtrees, state.stack)[0]
    cdef Subtree below = subtree_at(subtrees, top.next)[0]
    if action == SHIFT:
        top = subtree_at(subtrees, state.swapped)[0]
        if state.swapped:
            state.swapped = top.next
        else:
            top.word = state.unread
            state.unread += 1
        state.stack = pushed(subtrees, top, state.stack)
    elif action == SWAP:
        state.stack, state.swapped = pushed(subtrees, top, below.next), pushed(subtrees, below, state.swapped)
        state.swaps += 1
    elif action == LEFT:
        attach(&top.left, below.word, label)
        state.stack = pushed(subtrees, top, below.next)
    elif top.next:
        attach(&below.right, top.word, label)
        state.stack = pushed(subtrees, below, below.next)
    else:
        state.stack = NOTHING
    return 0
