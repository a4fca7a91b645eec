/* Macros for a loop over the labels that is compiled once for each instruction set.
 *
 * A row has a float for each label, and is padded to a multiple of LANES floats. No operation combines two lanes, so
 * every instruction set gives the same bits. */
#pragma once
#include <stddef.h>

#define LANES 8
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Calls chunk(first lane, lanes, ...) over a row, in chunks of a constant size that stay in registers. */
#define MOST_LANES (4 * LANES)
#define FOR_EACH_CHUNK(width, chunk, ...)                                                      \
    do {                                                                                       \
        size_t lane = 0;                                                                       \
        for (; lane + MOST_LANES <= width; lane += MOST_LANES) {                               \
            chunk(lane, MOST_LANES, __VA_ARGS__);                                              \
        }                                                                                      \
        if (width - lane == 3 * LANES) chunk(lane, 3 * LANES, __VA_ARGS__);                    \
        if (width - lane == 2 * LANES) chunk(lane, 2 * LANES, __VA_ARGS__);                    \
        if (width - lane == LANES) chunk(lane, LANES, __VA_ARGS__);                            \
    } while (0)

/* The asm keeps GCC from fusing two turns of the loop around this one, which it would do in scalar code. */
#define FOR_EACH_LANE(k, lanes) \
    __asm__ volatile("");       \
    _Pragma("omp simd") for (int k = 0; k < lanes; k++)

/* Calls define(name, attributes) for each instruction set, the best last. A set's number is its position here. */
#ifdef __x86_64__
#define FOR_EACH_INSTRUCTION_SET(define)          \
    define(baseline, )                            \
    define(avx2, __attribute__((target("avx2")))) \
    define(avx512, __attribute__((target("avx512f"))))
#else
#define FOR_EACH_INSTRUCTION_SET(define) define(baseline, )
#endif

static inline const char *instruction_set_name(int number) {
#define QUOTED_NAME(name, attributes) #name,
    static const char *const names[] = {FOR_EACH_INSTRUCTION_SET(QUOTED_NAME)};
    return names[number];
}

/* Returns how many of the sets, from the first on, this processor has. */
static inline int usable_instruction_sets(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return __builtin_cpu_supports("avx512f") ? 3 : 2;
#endif
    return 1;
}
