/* Types whose lanes are different sites. The build sets REAL_BYTES and LANES, and SUMS if a kernel
   adds up that many numbers at once. */
#include <math.h>
#include <omp.h>
#include <stdint.h>

#if REAL_BYTES == 8
typedef double real;
typedef float other_real;
typedef int64_t lane_index;
#else
typedef float real;
typedef double other_real;
typedef int32_t lane_index;
#endif

typedef real vreal __attribute__((vector_size(LANES * REAL_BYTES)));
typedef lane_index vindex __attribute__((vector_size(LANES * REAL_BYTES)));

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline, unused))
#define EACH(i, count) _Pragma("GCC unroll 11") for (int i = 0; i < (count); i++)
#define ROLLED _Pragma("GCC unroll 1") /* unrolled, it would only be slow to compile or spill */

INLINE vreal root(vreal v)
{
    for (int l = 0; l < LANES; l++) v[l] = sqrt(v[l]);
    return v;
}

INLINE vreal sign_of(vreal v) { return __builtin_convertvector((v < 0) | 1, vreal); }

#if REAL_BYTES == 4
typedef uint32_t vword __attribute__((vector_size(LANES * REAL_BYTES)));

INLINE vword bits_of(vreal v) { return (vword)v; }
INLINE vreal from_bits(vword word) { return (vreal)word; }
INLINE vreal signed_value(vword word) { return __builtin_convertvector((vindex)word, vreal); }

INLINE vreal larger(vreal a, vreal b)
{
#if defined __AVX512F__ && LANES == 16 || defined __AVX__ && (LANES == 8 || LANES == 4)
    __asm__("vmaxps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#else
    const vword first = (vword)(a > b);
    return from_bits((bits_of(a) & first) | (bits_of(b) & ~first));
#endif
}
#endif

#include "../arithmetic/algebra.h"

/* A place in a field of links is a site's index above a lane. See cells.py. */
enum { LANE_BITS = 4, LANE_MASK = (1 << LANE_BITS) - 1 };

/* Lane l of the result is lane order[l] of v. */
INLINE vreal shuffled(vreal v, vindex order)
{
#ifdef __clang__
    vreal moved;
    for (int l = 0; l < LANES; l++) moved[l] = v[order[l]];
    return moved;
#else
    return __builtin_shuffle(v, order);
#endif
}

INLINE vcomplex reordered(vcomplex z, vindex order)
{
    return complex_of(shuffled(z.re, order), shuffled(z.im, order));
}

/* A store that does not first read its cache line, where the CPU has one. The header of the
   intrinsics would take longer to compile than the kernels. */
INLINE void store_past_cache(vreal *to, vreal v)
{
#if defined __AVX512F__ && LANES * REAL_BYTES == 64 || defined __AVX__ && LANES * REAL_BYTES == 32
    __asm__("vmovntps %1, %0" : "=m"(*to) : "v"(v));
#else
    *to = v;
#endif
}

INLINE void finish_stores(void)
{
#ifdef __x86_64__
    __asm__ volatile("sfence" ::: "memory");
#endif
}

#ifdef SUMS
/* Sums for each lane, in double whatever the fields' precision. */
typedef double vdouble __attribute__((vector_size(LANES * sizeof(double))));
typedef struct { vdouble lanes[SUMS]; } tally;

INLINE void add_to_tally(tally *sum, int k, vreal v)
{
    sum->lanes[k] += __builtin_convertvector(v, vdouble);
}

INLINE void add_lanes(double *sums, const tally *mine)
{
    ROLLED for (int k = 0; k < SUMS; k++) ROLLED for (int l = 0; l < LANES; l++)
        sums[k] += mine->lanes[k][l];
}

/* One thread's sums, in cache lines of their own. */
typedef struct { _Alignas(64) double sums[SUMS]; int threads; } subtotal;

/* Every thread of a team calls this. */
OUTLINE void hand_in(subtotal *team, const tally *mine)
{
    subtotal part = {.threads = omp_get_num_threads()};
    ROLLED for (int k = 0; k < SUMS; k++) ROLLED for (int l = 0; l < LANES; l++)
        part.sums[k] += mine->lanes[k][l];
    team[omp_get_thread_num()] = part;
}

/* In the threads' order, so that a run can be repeated to the bit. */
OUTLINE void add_subtotals(double *total, const subtotal *team)
{
    ROLLED for (int thread = 0; thread < team->threads; thread++)
        for (int k = 0; k < SUMS; k++) total[k] += team[thread].sums[k];
}
#endif
