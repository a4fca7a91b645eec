/* The two loops that tagging spends its time in, compiled for each instruction set.
 * Lanes never mix, so every set gives the same bits. Rows are padded to a multiple of LANES floats. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#define LANES 8
#define BODY static inline __attribute__((always_inline)) void

#define ADD_ROWS_PARAMETERS                                                                                     \
    float *restrict sum, const float *restrict table, const uint32_t *slots, const uint32_t *features,          \
        const float *values, size_t count, size_t width
#define RELAX_PARAMETERS \
    float *restrict best, const float *restrict previous, const float *restrict transitions, size_t labels, size_t width

/* Runs CHUNK(first lane, lanes) over a row, in pieces of a constant size that stay in registers. */
#define OVER_ROW(CHUNK)                                                         \
    size_t lane = 0;                                                            \
    for (; lane + 4 * LANES <= width; lane += 4 * LANES) CHUNK(lane, 4 * LANES) \
    if (width - lane == 3 * LANES) CHUNK(lane, 3 * LANES)                       \
    if (width - lane == 2 * LANES) CHUNK(lane, 2 * LANES)                       \
    if (width - lane == LANES) CHUNK(lane, LANES)

/* The asm keeps GCC from fusing two turns of the loop around this one, which it does in scalar code. */
#define EACH_LANE(lanes) \
    __asm__ volatile(""); \
    _Pragma("omp simd") for (int k = 0; k < lanes; k++)

/* sum += values[i] * table[slots[features[i]]], over i. `values` is NULL for all ones. */
BODY add_rows_body(ADD_ROWS_PARAMETERS) {
#define ADD_CHUNK(first, lanes)                                              \
    {                                                                        \
        float total[lanes];                                                  \
        EACH_LANE(lanes) total[k] = sum[first + k];                          \
        for (size_t i = 0; i < count; i++) {                                 \
            const float *row = table + slots[features[i]] * width + first;   \
            float value = values ? values[i] : 1;                            \
            EACH_LANE(lanes) total[k] += value * row[k];                     \
        }                                                                    \
        EACH_LANE(lanes) sum[first + k] = total[k];                          \
    }
    OVER_ROW(ADD_CHUNK)
}

/* best[to] = the most, over `from`, of previous[from] + transitions[from][to]. */
BODY relax_body(RELAX_PARAMETERS) {
#define RELAX_CHUNK(first, lanes)                                            \
    {                                                                        \
        float most[lanes];                                                   \
        EACH_LANE(lanes) most[k] = -INFINITY;                                \
        for (size_t from = 0; from < labels; from++) {                       \
            const float *row = transitions + from * width + first;           \
            EACH_LANE(lanes) {                                               \
                float score = previous[from] + row[k];                       \
                most[k] = score > most[k] ? score : most[k];                 \
            }                                                                \
        }                                                                    \
        EACH_LANE(lanes) best[first + k] = most[k];                          \
    }
    OVER_ROW(RELAX_CHUNK)
}

typedef struct {
    const char *name;
    void (*add_rows)(ADD_ROWS_PARAMETERS);
    void (*relax)(RELAX_PARAMETERS);
} InstructionSet;

#define INSTRUCTION_SET(name, attributes)                                                                \
    attributes static void add_rows_##name(ADD_ROWS_PARAMETERS) {                                        \
        if (values) add_rows_body(sum, table, slots, features, values, count, width);                    \
        else add_rows_body(sum, table, slots, features, NULL, count, width);                             \
    }                                                                                                    \
    attributes static void relax_##name(RELAX_PARAMETERS) {                                              \
        relax_body(best, previous, transitions, labels, width);                                          \
    }                                                                                                    \
    static const InstructionSet name = {#name, add_rows_##name, relax_##name};

INSTRUCTION_SET(baseline, )
#ifdef __x86_64__
INSTRUCTION_SET(avx2, __attribute__((target("avx2"))))
INSTRUCTION_SET(avx512, __attribute__((target("avx512f"))))
#endif

/* Fills in the sets that this processor has, the best last, and returns how many. */
static inline int usable_instruction_sets(InstructionSet sets[3]) {
    int count = 0;
    sets[count++] = baseline;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) sets[count++] = avx2;
    if (__builtin_cpu_supports("avx512f")) sets[count++] = avx512;
#endif
    return count;
}
