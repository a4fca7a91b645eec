/* XXH64, by its specification. A feature's key is this hash of its name, so it can never change. */
#pragma once
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Keys and files assume a little-endian processor"
#endif

#define PRIME1 0x9E3779B185EBCA87ULL
#define PRIME2 0xC2B2AE3D27D4EB4FULL
#define PRIME3 0x165667B19E3779F9ULL
#define PRIME4 0x85EBCA77C2B2AE63ULL
#define PRIME5 0x27D4EB2F165667C5ULL

static inline uint64_t rotate_left(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static inline uint64_t word_at(const char *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static inline uint64_t xxh64_round(uint64_t lane, uint64_t word) {
    return rotate_left(lane + word * PRIME2, 31) * PRIME1;
}

static inline uint64_t avalanche(uint64_t hash) {
    hash = (hash ^ hash >> 33) * PRIME2;
    hash = (hash ^ hash >> 29) * PRIME3;
    return hash ^ hash >> 32;
}

#define STRIPE_BYTES 32

static inline void xxh64_start(uint64_t *lanes, uint64_t seed) {
    lanes[0] = seed + PRIME1 + PRIME2, lanes[1] = seed + PRIME2, lanes[2] = seed, lanes[3] = seed - PRIME1;
}

/* Takes all the whole stripes of the bytes into the four lanes. */
static inline void xxh64_stripes(uint64_t *restrict lanes, const char *restrict bytes, size_t size) {
    for (const char *end = bytes + size; end - bytes >= STRIPE_BYTES; bytes += STRIPE_BYTES)
        for (int i = 0; i < 4; i++) {
            uint64_t lane = xxh64_round(lanes[i], word_at(bytes + 8 * i, 8));
            __asm__("" : "+r"(lane)); /* emulated vector multiplies would be slower */
            lanes[i] = lane;
        }
}

/* `bytes` are those after the last whole stripe, and `size` counts them all. */
static inline uint64_t xxh64_finish(const uint64_t *lanes, const char *bytes, size_t size, uint64_t seed) {
    const char *end = bytes + size % STRIPE_BYTES;
    uint64_t hash = seed + PRIME5;
    if (size >= STRIPE_BYTES) {
        hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7);
        hash += rotate_left(lanes[2], 12) + rotate_left(lanes[3], 18);
        for (int i = 0; i < 4; i++) hash = (hash ^ xxh64_round(0, lanes[i])) * PRIME1 + PRIME4;
    }
    hash += size;
    for (; end - bytes >= 8; bytes += 8)
        hash = rotate_left(hash ^ xxh64_round(0, word_at(bytes, 8)), 27) * PRIME1 + PRIME4;
    if (end - bytes >= 4) {
        hash = rotate_left(hash ^ word_at(bytes, 4) * PRIME1, 23) * PRIME2 + PRIME3;
        bytes += 4;
    }
    for (; bytes < end; bytes++) hash = rotate_left(hash ^ word_at(bytes, 1) * PRIME5, 11) * PRIME1;
    return avalanche(hash);
}

static inline uint64_t xxh64(const char *bytes, size_t size, uint64_t seed) {
    uint64_t lanes[4];
    xxh64_start(lanes, seed);
    xxh64_stripes(lanes, bytes, size);
    return xxh64_finish(lanes, bytes + size - size % STRIPE_BYTES, size, seed);
}

/* The n-th number of the random stream `seed`, below `bound`. No state, so no order of calls matters. */
static inline uint64_t random_below(uint64_t seed, uint64_t n, uint64_t bound) {
    return (uint64_t)((__uint128_t)avalanche(seed + (n + 1) * PRIME1) * bound >> 64);
}
