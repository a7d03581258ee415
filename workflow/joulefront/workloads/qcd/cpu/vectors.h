/* Types whose lanes are different sites. The build sets REAL_BYTES, LANES and RHS. */
#include <omp.h>
#include <stdint.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#if REAL_BYTES == 8
typedef double real;
typedef int64_t lane_index;
#else
typedef float real;
typedef int32_t lane_index;
#endif

typedef real vreal __attribute__((vector_size(LANES * REAL_BYTES)));
typedef lane_index vindex __attribute__((vector_size(LANES * REAL_BYTES)));

typedef struct { vreal re, im; } vcomplex;
typedef struct { vcomplex colour[3]; } quark;
typedef struct { quark rhs[RHS]; } site;

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 6") for (int i = 0; i < (count); i++)
#define ROLLED _Pragma("GCC unroll 1") /* unrolled, it would only be slow to compile or spill */

/* Lane l of the result is lane order[l] of v. */
INLINE void reorder(vreal *v, const vindex *order)
{
#ifdef __clang__
    const vreal old = *v;
    for (int l = 0; l < LANES; l++) (*v)[l] = old[(*order)[l]];
#else
    *v = __builtin_shuffle(*v, *order);
#endif
}

INLINE void prefetch(const void *start, unsigned bytes)
{
    enum { CACHE_LINE = 64 };
#pragma GCC unroll 6
    for (unsigned line = 0; line < bytes; line += CACHE_LINE)
        __builtin_prefetch((const char *)start + line);
}

/* A store that does not first read its cache line, where the CPU has one. */
INLINE void store_past_cache(vreal *to, const vreal *v)
{
#if defined __AVX512F__ && LANES * REAL_BYTES == 64
    _mm512_stream_si512((__m512i *)to, (__m512i)*v);
#elif defined __AVX__ && LANES * REAL_BYTES == 32
    _mm256_stream_si256((__m256i *)to, (__m256i)*v);
#else
    *to = *v;
#endif
}

INLINE void finish_stores(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

/* A sum for each right-hand side and lane, in double whatever the fields' precision. */
typedef struct { double lane[RHS][LANES]; } tally;

/* Adds Re(a^dagger b). */
INLINE void tally_dot(tally *sum, int k, const quark *a, const quark *b)
{
    vreal re = {0}, im = {0};
    EACH(c, 3) {
        re += a->colour[c].re * b->colour[c].re;
        im += a->colour[c].im * b->colour[c].im;
    }
    re += im;
    for (int l = 0; l < LANES; l++) sum->lane[k][l] += re[l];
}

/* Every thread of a team calls this. They add in turn, so that a run can be repeated to the bit. */
static void add_tallies(double *total, const tally mine)
{
#pragma omp for ordered schedule(static, 1) nowait
    for (int thread = 0; thread < omp_get_num_threads(); thread++) {
#pragma omp ordered
        for (int k = 0; k < RHS; k++)
            for (int l = 0; l < LANES; l++) total[k] += mine.lane[k][l];
    }
}
