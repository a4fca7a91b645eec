/* The loops of rows.pyx, for float and double. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "simd.h"

#define DENSE_LOOPS(real)                                                                                         \
    CLONED void centre_##real(const real *row, size_t count, size_t width, const real *shift, real *centred,      \
                              real *norms) {                                                                      \
        for (size_t i = 0; i < count; i++, row += width, centred += width) {                                      \
            real lanes[8] = {0}, rest = 0;                                                                        \
            size_t j = 0;                                                                                         \
            FETCH_AHEAD(row, width);                                                                              \
            for (; j + 8 <= width; j += 8) SIMD for (int k = 0; k < 8; k++) {                                     \
                real value = centred[j + k] = row[j + k] - shift[j + k];                                          \
                lanes[k] += value * value;                                                                        \
            }                                                                                                     \
            for (; j < width; j++) {                                                                              \
                real value = centred[j] = row[j] - shift[j];                                                      \
                rest += value * value;                                                                            \
            }                                                                                                     \
            for (int k = 0; k < 4; k++) rest += lanes[k] + lanes[k + 4];                                          \
            norms[i] = rest;                                                                                      \
        }                                                                                                         \
    }                                                                                                             \
                                                                                                                  \
    /* Each row has a lane. Labels are real numbers so that they fill the same lanes. */                          \
    CLONED void nearest_##real(const real *products, size_t count, size_t clusters, const real *offsets,          \
                               real *labels, real *least) {                                                       \
        for (size_t i = 0; i < count; i++) least[i] = INFINITY, labels[i] = 0;                                    \
        for (size_t cluster = 0; cluster < clusters; cluster++, products += count) {                              \
            real offset = offsets[cluster], label = cluster;                                                      \
            SIMD for (size_t i = 0; i < count; i++) {                                                             \
                real rank = products[i] + offset, best = least[i], old = labels[i];                               \
                real offered = rank < best ? label : 0;                                                           \
                labels[i] = offered > old ? offered : old;                                                        \
                least[i] = rank < best ? rank : best;                                                             \
            }                                                                                                     \
        }                                                                                                         \
    }                                                                                                             \
                                                                                                                  \
    CLONED void scatter_##real(const real *row, size_t count, size_t width, const real *labels,                   \
                               const real *weights, double *sums, double *masses) {                               \
        for (size_t i = 0; i < count; i++, row += width) {                                                        \
            double weight = weights[i], *sum = sums + (size_t)labels[i] * width;                                  \
            masses[(size_t)labels[i]] += weight;                                                                  \
            SIMD for (size_t j = 0; j < width; j++) sum[j] += weight * row[j];                                    \
        }                                                                                                         \
    }

DENSE_LOOPS(float)
DENSE_LOOPS(double)

#define centre(rows, ...) FOR_TYPE_OF(rows, centre)(rows, __VA_ARGS__)
#define nearest(products, ...) FOR_TYPE_OF(products, nearest)(products, __VA_ARGS__)
#define scatter(rows, ...) FOR_TYPE_OF(rows, scatter)(rows, __VA_ARGS__)
