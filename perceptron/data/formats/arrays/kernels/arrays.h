/* The loop of arrays.pyx, for float and double. */
#pragma once
#include "simd.h"

#define SURVEY_LOOP(real)                                                                                         \
    CLONED void survey_##real(const real *row, size_t count, size_t width, double *sums, real *least,              \
                              real *most) {                                                                       \
        for (size_t i = 0; i < count; i++, row += width) {                                                        \
            FETCH_AHEAD(row, width);                                                                              \
            SIMD for (size_t j = 0; j < width; j++) {                                                             \
                real value = row[j], low = least[j], high = most[j];                                              \
                sums[j] += value;                                                                                 \
                least[j] = value < low ? value : low;                                                             \
                most[j] = value > high ? value : high;                                                            \
            }                                                                                                     \
        }                                                                                                         \
    }

SURVEY_LOOP(float)
SURVEY_LOOP(double)

#define survey(rows, ...) FOR_TYPE_OF(rows, survey)(rows, __VA_ARGS__)
