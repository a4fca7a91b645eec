/* The loop that sums the weights of an example's features, compiled for each instruction set. */
#pragma once
#include <stdint.h>

#include "lanes.h"

/* Adds values[i] * table[slots[features[i]]] to `sum`, for each i below `count`. `values` is NULL when all are 1. */
#define ADD_ROWS_PARAMETERS                                                                            \
    float *restrict sum, const float *restrict table, const uint32_t *slots, const uint32_t *features, \
        const float *values, size_t count, size_t width
typedef void (*AddRows)(ADD_ROWS_PARAMETERS);

ALWAYS_INLINE void add_rows_chunk(size_t first, int lanes, ADD_ROWS_PARAMETERS) {
    float total[MOST_LANES];
    FOR_EACH_LANE(k, lanes) total[k] = sum[first + k];
    for (size_t i = 0; i < count; i++) {
        const float *row = table + slots[features[i]] * width + first;
        float value = values ? values[i] : 1;
        FOR_EACH_LANE(k, lanes) total[k] += value * row[k];
    }
    FOR_EACH_LANE(k, lanes) sum[first + k] = total[k];
}

/* With a constant NULL for `values`, the compiler leaves out the multiplications. */
#define DEFINE_ADD_ROWS(name, attributes)                                                             \
    attributes static void add_rows_##name(ADD_ROWS_PARAMETERS) {                                     \
        if (values) {                                                                                 \
            FOR_EACH_CHUNK(width, add_rows_chunk, sum, table, slots, features, values, count, width); \
        } else {                                                                                      \
            FOR_EACH_CHUNK(width, add_rows_chunk, sum, table, slots, features, NULL, count, width);   \
        }                                                                                             \
    }
FOR_EACH_INSTRUCTION_SET(DEFINE_ADD_ROWS)

static inline AddRows add_rows_for(int instruction_set) {
#define ADD_ROWS_NAME(name, attributes) add_rows_##name,
    static const AddRows versions[] = {FOR_EACH_INSTRUCTION_SET(ADD_ROWS_NAME)};
    return versions[instruction_set];
}
