/* One step of the Viterbi algorithm, compiled for each instruction set. */
#pragma once
#include <math.h>

#include "lanes.h"

/* For each label `to`:
 *     incoming[to] = the largest previous[from] + transitions[from][to], over the labels `from`
 *     best[to] = scores[to] + incoming[to] */
#define VITERBI_PARAMETERS                                                                                        \
    float *restrict best, float *restrict incoming, const float *restrict previous, const float *restrict scores, \
        const float *restrict transitions, size_t labels, size_t width
typedef void (*ViterbiStep)(VITERBI_PARAMETERS);

ALWAYS_INLINE void viterbi_chunk(size_t first, int lanes, VITERBI_PARAMETERS) {
    float largest[MOST_LANES];
    FOR_EACH_LANE(k, lanes) largest[k] = -INFINITY;
    for (size_t from = 0; from < labels; from++) {
        const float *row = transitions + from * width + first;
        FOR_EACH_LANE(k, lanes) {
            float score = previous[from] + row[k];
            largest[k] = score > largest[k] ? score : largest[k];
        }
    }
    FOR_EACH_LANE(k, lanes) {
        incoming[first + k] = largest[k];
        best[first + k] = scores[first + k] + largest[k];
    }
}

#define DEFINE_VITERBI_STEP(name, attributes)                                                               \
    attributes static void viterbi_step_##name(VITERBI_PARAMETERS) {                                        \
        FOR_EACH_CHUNK(width, viterbi_chunk, best, incoming, previous, scores, transitions, labels, width); \
    }
FOR_EACH_INSTRUCTION_SET(DEFINE_VITERBI_STEP)

static inline ViterbiStep viterbi_step_for(int instruction_set) {
#define VITERBI_STEP_NAME(name, attributes) viterbi_step_##name,
    static const ViterbiStep versions[] = {FOR_EACH_INSTRUCTION_SET(VITERBI_STEP_NAME)};
    return versions[instruction_set];
}
