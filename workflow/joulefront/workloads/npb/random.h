/* The NAS random numbers: x <- 5^13 x mod 2^46, read as x / 2^46. */
#pragma once

#include <stdint.h>
#include <string.h>

#define MULTIPLIER UINT64_C(1220703125)
#define ONE_BITS UINT64_C(0x3ff0000000000000)

enum { STREAM_WIDTH = 32 }; /* numbers made side by side, to hide the multiplier's latency */

typedef struct {
    uint64_t next[STREAM_WIDTH], leap;
} Stream;

static inline double from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* States wrap at 2^64, and only their low 46 bits count: these become the fraction of 1.f. */
static inline double uniform(uint64_t state)
{
    return from_bits(ONE_BITS | (state << 18 >> 12)) - 1;
}

static inline uint64_t multiplier_power(uint64_t exponent)
{
    uint64_t power = 1;
    for (uint64_t square = MULTIPLIER; exponent; exponent /= 2, square *= square)
        if (exponent % 2)
            power *= square;
    return power;
}

/* The numbers first, first + stride, ... of a seed's sequence. Number 0 follows the seed. */
static inline Stream stream_at(long seed, long first, long stride)
{
    const uint64_t step = multiplier_power(stride);
    Stream stream = {{seed * multiplier_power(first + 1)}, multiplier_power(stride * STREAM_WIDTH)};
    for (int i = 1; i < STREAM_WIDTH; i++)
        stream.next[i] = stream.next[i - 1] * step;
    return stream;
}

/* Makes `count` numbers, rounded up to a multiple of STREAM_WIDTH. */
static inline void draw(Stream *restrict stream, double *restrict numbers, long count)
{
    for (long done = 0; done < count; done += STREAM_WIDTH)
#pragma omp simd simdlen(8)
        for (int i = 0; i < STREAM_WIDTH; i++) {
            numbers[done + i] = uniform(stream->next[i]);
            stream->next[i] *= stream->leap;
        }
}
