"""The actions that build a given tree. It swaps as late as it can (Nivre, Kuhlmann and Hall 2009), which is seldom."""

cimport cython
from libc.stdint cimport uint32_t

from perceptron.learners.perceptron.parser.kernels.system cimport (
    LEFT, NOTHING, RIGHT, SHIFT, SWAP, State, Subtree, allows, first_state, is_final, subtree_at, take,
)

cdef struct Word:
    uint32_t head, child_count
    uint32_t first_child, next_sibling  # from left to right
    uint32_t rank   # in the order of the words that would make the tree projective
    uint32_t group  # the top of the largest subtree around it that needs no swap


@cython.final
cdef class Oracle:
    def __init__(self):
        self.word_memory, self.subtrees, self.actions = Buffer(), Buffer(), Buffer()

    def actions_for(self, const uint32_t[::1] heads):
        self.find_actions(&heads[0], len(heads))
        return list(self.actions.data[: self.actions.size])

    cdef int find_actions(self, const uint32_t* heads, size_t length) except -1 nogil:
        """Leaves them in `actions`. They stop short if the tree needs more swaps than are allowed."""
        self.word_memory.size = 0
        cdef Word* words = <Word*>self.word_memory.append_zeros((length + 1) * sizeof(Word))
        cdef uint32_t word
        for word in range(<uint32_t>length, 0, -1):
            if heads[word - 1] > length:
                raise ValueError("a head is out of range")
            words[word].head, words[word].group = heads[word - 1], word
            words[word].next_sibling = words[heads[word - 1]].first_child
            words[heads[word - 1]].first_child = word
            words[heads[word - 1]].child_count += 1
        rank_in_order(words)
        build(words, length, self.subtrees, self.actions, False)
        for word in range(1, length + 1):
            find_group(words, word)
        return build(words, length, self.subtrees, self.actions, True)


cdef void rank_in_order(Word* words) noexcept nogil:
    """Walks the tree, and ranks each word between its left children and its right ones. It uses up `first_child`."""
    cdef uint32_t child, word = NOTHING, rank = 0
    while True:
        child = words[word].first_child
        if word and not words[word].rank and (not child or child > word):
            rank += 1
            words[word].rank = rank
        if child:
            words[word].first_child, word = words[child].next_sibling, child
        elif word:
            word = words[word].head
        else:
            return


cdef inline void find_group(Word* words, uint32_t word) noexcept nogil:
    cdef uint32_t top = word
    while words[top].group != top:
        top = words[top].group
    while word != top:
        words[word].group, word = top, words[word].group


cdef inline bint is_whole(const Word* words, const Subtree* subtree) noexcept nogil:
    return subtree.left.count + subtree.right.count == words[subtree.word].child_count


cdef int build(Word* words, size_t length, Buffer subtrees, Buffer actions, bint may_swap) except -1 nogil:
    """Without swaps it builds what it can, and puts each word that it attaches in its head's group."""
    cdef State state = first_state(subtrees)
    cdef const Subtree* top
    cdef const Subtree* below
    cdef uint32_t ahead
    cdef char action
    actions.size = 0
    while not is_final(&state, length):
        top = subtree_at(subtrees, state.stack)
        below = subtree_at(subtrees, top.next)
        ahead = subtree_at(subtrees, state.swapped).word if state.swapped else state.unread
        if below.word and words[below.word].head == top.word and is_whole(words, below):
            action = LEFT
        elif top.word and words[top.word].head == below.word and is_whole(words, top):
            action = RIGHT
        elif may_swap and words[top.word].rank < words[below.word].rank and (
            ahead > length or words[ahead].group != words[top.word].group
        ):
            action = SWAP
        else:
            action = SHIFT
        if not allows(&state, action, subtrees, length):
            break
        if not may_swap and below.word and action != SHIFT:
            words[below.word if action == LEFT else top.word].group = top.word if action == LEFT else below.word
        actions.append(&action, 1)
        take(&state, action, 0, subtrees)
    return 0
