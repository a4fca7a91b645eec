/* Loops over the blocks of a token's features, compiled for each instruction set. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "lanes.h"

/* One feature of one token. Its weights are at the places from `start` up to `end`. */
typedef struct {
    uint32_t start, end;
    float value;
    uint32_t feature; /* its local id */
} Use;

/* What an epoch knows of each weight, in arrays by place. */
typedef struct {
    float *weights;
    float *squares;     /* the sum of the squares of its gradients so far, which is never 0 */
    const float *rates; /* 0 for a place that holds no weight */
    const float *decays; /* by feature: each use's share of the penalty's second derivative */
} Learning;

/* Takes a step of AdaGrad. The penalty's part is implicit, so that it cannot overshoot however large it is. */
ALWAYS_INLINE void descend(float *restrict weight, float *restrict squares, float rate, float gradient, float decay) {
    *squares += gradient * gradient;
    *weight -= rate * (gradient + decay * *weight) / (sqrtf(*squares) + rate * decay);
}

/* Sets `scores` to the sum of the blocks times their values. */
#define SCORE_PARAMETERS \
    float *restrict scores, const float *restrict table, const Use *uses, size_t count, size_t width
ALWAYS_INLINE void score_chunk(size_t first, int lanes, SCORE_PARAMETERS) {
    float total[MOST_LANES];
    FOR_EACH_LANE(k, lanes) total[k] = 0;
    for (size_t i = 0; i < count; i++) {
        const float *block = table + uses[i].start + first;
        float value = uses[i].value;
        FOR_EACH_LANE(k, lanes) total[k] += value * block[k];
    }
    FOR_EACH_LANE(k, lanes) scores[first + k] = total[k];
}

/* Adds the slopes, times its value, to each block. */
#define SPREAD_PARAMETERS \
    float *restrict table, const float *restrict slopes, const Use *uses, size_t count, size_t width
ALWAYS_INLINE void spread_chunk(size_t first, int lanes, SPREAD_PARAMETERS) {
    float slope[MOST_LANES];
    FOR_EACH_LANE(k, lanes) slope[k] = slopes[first + k];
    for (size_t i = 0; i < count; i++) {
        float *block = table + uses[i].start + first;
        float value = uses[i].value;
        FOR_EACH_LANE(k, lanes) block[k] += value * slope[k];
    }
}

/* Moves each block down the slopes times its value. */
#define DESCEND_PARAMETERS Learning learning, const float *restrict slopes, const Use *uses, size_t count, size_t width
ALWAYS_INLINE void descend_chunk(size_t first, int lanes, DESCEND_PARAMETERS) {
    for (size_t i = 0; i < count; i++) {
        float *restrict weights = learning.weights + uses[i].start + first;
        float *restrict squares = learning.squares + uses[i].start + first;
        const float *restrict rates = learning.rates + uses[i].start + first;
        float value = uses[i].value, decay = learning.decays[uses[i].feature];
        FOR_EACH_LANE(k, lanes) descend(weights + k, squares + k, rates[k], value * slopes[first + k], decay);
    }
}

typedef struct {
    void (*score)(SCORE_PARAMETERS);
    void (*spread)(SPREAD_PARAMETERS);
    void (*descend)(DESCEND_PARAMETERS);
} BlockLoops;

#define DEFINE_BLOCK_LOOPS(name, attributes)                                     \
    attributes static void score_##name(SCORE_PARAMETERS) {                      \
        FOR_EACH_CHUNK(width, score_chunk, scores, table, uses, count, width);   \
    }                                                                            \
    attributes static void spread_##name(SPREAD_PARAMETERS) {                    \
        FOR_EACH_CHUNK(width, spread_chunk, table, slopes, uses, count, width);  \
    }                                                                            \
    attributes static void descend_##name(DESCEND_PARAMETERS) {                  \
        FOR_EACH_CHUNK(width, descend_chunk, learning, slopes, uses, count, width); \
    }
FOR_EACH_INSTRUCTION_SET(DEFINE_BLOCK_LOOPS)

static inline BlockLoops block_loops_for(int instruction_set) {
#define BLOCK_LOOP_NAMES(name, attributes) {score_##name, spread_##name, descend_##name},
    static const BlockLoops versions[] = {FOR_EACH_INSTRUCTION_SET(BLOCK_LOOP_NAMES)};
    return versions[instruction_set];
}
