/* Types whose lanes are different sites. The build sets REAL_BYTES, LANES and RHS. */
#include <omp.h>
#include <stdint.h>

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
typedef struct { vcomplex row[2][3]; } link_rows;

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 6") for (int i = 0; i < (count); i++)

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
