/* The steps of the forward-backward algorithm, compiled for each instruction set. chain.pyx explains them. */
#pragma once
#include <stdint.h>
#include <string.h>

#include "lanes.h"

/* No factor is smaller than this, so that the product of two is never a slow subnormal number. */
#define LEAST_FACTOR 1e-18f
#define LOG_OF_LEAST_FACTOR -41.4f
#define FOR_EACH_VECTOR(first, width) for (size_t first = 0; first < (width); first += LANES)

ALWAYS_INLINE float larger(float a, float b) { return a > b ? a : b; }

/* Takes x from -80 to 0. It is plain arithmetic, because the C library's exp differs between hosts in the last bit. */
ALWAYS_INLINE float plain_exp(float x) {
    /* exp(x) = 2^n exp(r). Adding 1.5 * 2^23 rounds to the whole number n, and leaves it in the low bits. */
    float shifted = x * 1.44269504f + 0x1.8p23f;
    float n = shifted - 0x1.8p23f;
    float r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
    uint32_t bits;
    memcpy(&bits, &shifted, 4);
    bits = (bits + 127) << 23;
    float power_of_two;
    memcpy(&power_of_two, &bits, 4);
    float r2 = r * r;
    float low = (1 + r) + r2 * (1.f / 2 + r * (1.f / 6));
    float high = (1.f / 24 + r * (1.f / 120)) + r2 * (1.f / 720);
    return (low + r2 * r2 * high) * power_of_two;
}

/* Sets factors = exp(scale * (scores - their largest)), and returns that largest. `padding` is added to the scores. */
#define EXPONENTIATE_PARAMETERS \
    float *restrict factors, const float *restrict scores, const float *restrict padding, float scale, size_t width
ALWAYS_INLINE float exponentiate(EXPONENTIATE_PARAMETERS) {
    float most[LANES];
    FOR_EACH_LANE(k, LANES) most[k] = scores[k] + padding[k];
    FOR_EACH_VECTOR(first, width) {
        FOR_EACH_LANE(k, LANES) most[k] = larger(scores[first + k] + padding[first + k], most[k]);
    }
    float largest = larger(larger(larger(most[0], most[4]), larger(most[2], most[6])),
                           larger(larger(most[1], most[5]), larger(most[3], most[7])));
    FOR_EACH_VECTOR(first, width) {
        /* In one loop, GCC would make a branch of the floor, and use no vectors. */
        FOR_EACH_LANE(k, LANES) {
            float below_largest = scores[first + k] + padding[first + k] - largest;
            factors[first + k] = larger(scale * below_largest, LOG_OF_LEAST_FACTOR);
        }
        FOR_EACH_LANE(k, LANES) factors[first + k] = plain_exp(factors[first + k]);
    }
    return largest;
}

/* Sets `product` to the sum over i below `count` of vector[i * stride] times row i of the matrix. */
#define MULTIPLY_PARAMETERS                                                                                     \
    float *restrict product, const float *restrict vector, size_t stride, const float *restrict matrix, size_t count, \
        size_t width
ALWAYS_INLINE void multiply_chunk(size_t first, int lanes, MULTIPLY_PARAMETERS) {
    /* With two sums, an addition need not wait for the one before it. */
    float even[MOST_LANES], odd[MOST_LANES];
    FOR_EACH_LANE(k, lanes) even[k] = odd[k] = 0;
    size_t i = 0;
    for (; i + 1 < count; i += 2) {
        const float *row = matrix + i * width + first;
        float a = vector[i * stride], b = vector[(i + 1) * stride];
        FOR_EACH_LANE(k, lanes) {
            even[k] += a * row[k];
            odd[k] += b * row[width + k];
        }
    }
    if (i < count) {
        FOR_EACH_LANE(k, lanes) even[k] += vector[i * stride] * matrix[i * width + first + k];
    }
    FOR_EACH_LANE(k, lanes) product[first + k] = even[k] + odd[k];
}

ALWAYS_INLINE void multiply(MULTIPLY_PARAMETERS) {
    FOR_EACH_CHUNK(width, multiply_chunk, product, vector, stride, matrix, count, width);
}

/* Sets alpha = (previous * transitions) * factors, divided by its sum. Returns 1 / that sum. `previous` may be NULL. */
#define FORWARD_PARAMETERS                                                                \
    float *restrict alpha, const float *restrict previous, const float *restrict factors, \
        const float *restrict transitions, size_t labels, size_t width
ALWAYS_INLINE float forward(FORWARD_PARAMETERS) {
    if (previous) {
        multiply(alpha, previous, 1, transitions, labels, width);
    } else {
        for (size_t k = 0; k < width; k++) alpha[k] = 1;
    }
    float sums[LANES];
    FOR_EACH_LANE(k, LANES) sums[k] = 0;
    FOR_EACH_VECTOR(first, width) {
        FOR_EACH_LANE(k, LANES) {
            alpha[first + k] = larger(alpha[first + k], LEAST_FACTOR) * factors[first + k];
            sums[k] += alpha[first + k];
        }
    }
    float inverse = 1 / (((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7])));
    FOR_EACH_VECTOR(first, width) {
        FOR_EACH_LANE(k, LANES) alpha[first + k] = larger(alpha[first + k] * inverse, LEAST_FACTOR);
    }
    return inverse;
}

/* Sets a token's marginals, and multiplies its factors by beta * inverse. Each lane of `most` keeps the largest such
 * multiplier. Then, unless `transposed` is NULL, replaces beta by that of the token before. */
#define BACKWARD_PARAMETERS                                                                                  \
    float *restrict beta, float *restrict marginals, float *restrict factors, float *restrict most,          \
        const float *restrict alpha, float inverse, const float *restrict transposed, size_t labels, size_t width
ALWAYS_INLINE void backward(BACKWARD_PARAMETERS) {
    FOR_EACH_VECTOR(first, width) {
        FOR_EACH_LANE(k, LANES) {
            float floored = larger(beta[first + k], LEAST_FACTOR), multiplier = floored * inverse;
            marginals[first + k] = alpha[first + k] * floored;
            factors[first + k] = larger(factors[first + k] * multiplier, LEAST_FACTOR);
            most[k] = larger(multiplier, most[k]);
        }
    }
    if (transposed) multiply(beta, factors, 1, transposed, labels, width);
}

typedef struct {
    float (*exponentiate)(EXPONENTIATE_PARAMETERS);
    void (*multiply)(MULTIPLY_PARAMETERS);
    float (*forward)(FORWARD_PARAMETERS);
    void (*backward)(BACKWARD_PARAMETERS);
} ChainSteps;

#define DEFINE_CHAIN_STEPS(name, attributes)                                                 \
    attributes static float exponentiate_##name(EXPONENTIATE_PARAMETERS) {                   \
        return exponentiate(factors, scores, padding, scale, width);                         \
    }                                                                                        \
    attributes static void multiply_##name(MULTIPLY_PARAMETERS) {                            \
        multiply(product, vector, stride, matrix, count, width);                             \
    }                                                                                        \
    attributes static float forward_##name(FORWARD_PARAMETERS) {                             \
        return forward(alpha, previous, factors, transitions, labels, width);                \
    }                                                                                        \
    attributes static void backward_##name(BACKWARD_PARAMETERS) {                            \
        backward(beta, marginals, factors, most, alpha, inverse, transposed, labels, width); \
    }
FOR_EACH_INSTRUCTION_SET(DEFINE_CHAIN_STEPS)

static inline ChainSteps chain_steps_for(int instruction_set) {
#define CHAIN_STEP_NAMES(name, attributes) {exponentiate_##name, multiply_##name, forward_##name, backward_##name},
    static const ChainSteps versions[] = {FOR_EACH_INSTRUCTION_SET(CHAIN_STEP_NAMES)};
    return versions[instruction_set];
}
