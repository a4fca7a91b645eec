/* For loops over dense rows of float or double. The loader picks the version that suits the processor. */
#pragma once
#include <stdlib.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define CLONED __attribute__((target_clones("avx2", "default"))) static
#else
#define CLONED static
#endif
#define SIMD _Pragma("omp simd")
/* Prefetches a row's worth of cache lines, starting 2048 bytes after the row. */
#define FETCH_AHEAD(row, width) \
    for (size_t at = 0; at < (width) * sizeof *(row); at += 64) __builtin_prefetch((const char *)(row) + 2048 + at)
/* Chooses name_float or name_double by the type that `first` points to. */
#define FOR_TYPE_OF(first, name) _Generic(*(first), float: name##_float, double: name##_double)
