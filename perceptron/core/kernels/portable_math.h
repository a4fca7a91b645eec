/* exp and log from plain arithmetic, to about 1e-8. The C library's differ in the last bit between hosts. */
#pragma once
#include <stdint.h>
#include <string.h>

#define LN2 0.6931471805599453

/* Takes x < 700. Returns 0 where the result would be a slow subnormal number in single precision. */
static inline double portable_exp(double x) {
    if (x < -80) return 0;
    /* exp(x) = 2^n exp(r). Adding 1.5 * 2^52 rounds to the whole number n, and leaves it in the low bits. */
    double shifted = x * (1 / LN2) + 0x1.8p52;
    double r = x - (shifted - 0x1.8p52) * LN2;
    uint64_t bits;
    memcpy(&bits, &shifted, 8);
    bits = (bits + 1023) << 52;
    double power_of_two;
    memcpy(&power_of_two, &bits, 8);
    /* The Taylor series of exp(r) is in two halves, which the processor sums side by side. */
    double r2 = r * r;
    double low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
    double high = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
    return (low + r2 * r2 * high) * power_of_two;
}

/* Takes x >= DBL_MIN. */
static inline double portable_log(double x) {
    const uint64_t root_of_half = 0x3FE6A09E667F3BCD;
    uint64_t bits;
    memcpy(&bits, &x, 8);
    int64_t exponent = (int64_t)(bits - root_of_half) >> 52;
    bits -= (uint64_t)exponent << 52;
    memcpy(&x, &bits, 8);
    /* Now x is within a factor of sqrt(2) of 1, where the series of 2 atanh(t) converges quickly. */
    double t = (x - 1) / (x + 1);
    double t2 = t * t;
    return exponent * LN2 + t * (2 + t2 * (2. / 3 + t2 * (2. / 5 + t2 * (2. / 7 + t2 * (2. / 9)))));
}
