/* The loops of rows.pyx. Each has a version for float and one for double, chosen by its first argument's type. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "simd.h"

#define real float
#define TYPED(name) name##_float
#include "row_loops.h"
#undef real
#undef TYPED

#define real double
#define TYPED(name) name##_double
#include "row_loops.h"
#undef real
#undef TYPED

#define centre(rows, ...) FOR_TYPE_OF(rows, centre)(rows, __VA_ARGS__)
#define find_nearest(products, ...) FOR_TYPE_OF(products, find_nearest)(products, __VA_ARGS__)
#define add_to_clusters(rows, ...) FOR_TYPE_OF(rows, add_to_clusters)(rows, __VA_ARGS__)
