/* The staggered hopping term, with links stored in the order of use and without third rows. */
#include "vectors.h"

/* An entry of the neighbour table is a site's index above these flags. See layout.py. */
enum { SIGN_BITS = 3, ROTATED = 4, GHOST = 8, FLAG_BITS = 4 };

/* The hardware prefetcher alone leaves the memory idle while the third rows are rebuilt. */
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 2048
#endif
#ifndef LOC
#define LOC 3
#endif
enum { CACHE_LINE = 64 };

/* For the sites of one parity. Direction 2 mu is forward, and 2 mu + 1 backward. */
typedef struct {
    const uint32_t (*neighbours)[8];
    const vindex *rotations;
    const vreal (*signs)[SIGN_BITS + 1];
} stencil;

INLINE void add_product(vcomplex *sum, const vcomplex *a, const vcomplex *b)
{
    sum->re += a->re * b->re;
    sum->im += a->re * b->im;
    sum->re -= a->im * b->im;
    sum->im += a->im * b->re;
}

/* Element c of conj(row 0 x row 1). */
INLINE vcomplex third_row(const link_rows *u, int c)
{
    const vcomplex *a = &u->row[0][(c + 1) % 3], *b = &u->row[1][(c + 2) % 3];
    const vcomplex *p = &u->row[0][(c + 2) % 3], *q = &u->row[1][(c + 1) % 3];
    return (vcomplex){a->re * b->re - a->im * b->im - p->re * q->re + p->im * q->im,
                      p->re * q->im + p->im * q->re - a->re * b->im - a->im * b->re};
}

/* The stored rows carry the link's sign. It cancels in their cross product, so it is put back. */
INLINE void add_link_times(site *sum, const link_rows *u, const vreal *sign, const site *from)
{
    EACH(c, 3) {
        vcomplex last = third_row(u, c);
        last.re *= *sign;
        last.im *= *sign;
        for (int k = 0; k < RHS; k++) {
            const vcomplex *psi = &from->rhs[k].colour[c];
            add_product(&sum->rhs[k].colour[0], &u->row[0][c], psi);
            add_product(&sum->rhs[k].colour[1], &u->row[1][c], psi);
            add_product(&sum->rhs[k].colour[2], &last, psi);
        }
    }
}

/* Adds 2 D in, at site i. */
INLINE void add_hops(site *sum, long i, const stencil *s, const link_rows *links, const site *in,
                     const site *ghosts)
{
#pragma GCC unroll 1
    for (int d = 0; d < 8; d++) {
        const link_rows *u = &links[8 * i + d];
#pragma GCC unroll 12
        for (unsigned line = 0; line < sizeof *u; line += CACHE_LINE)
            __builtin_prefetch((const char *)u + PREFETCH_BYTES + line, 0, LOC);

        const uint32_t entry = s->neighbours[i][d];
        const site *from = (entry & GHOST ? ghosts : in) + (entry >> FLAG_BITS);
        site rotated;
        if (__builtin_expect(entry & ROTATED, 0)) {
            for (int k = 0; k < RHS; k++) EACH(c, 3) {
                vcomplex z = from->rhs[k].colour[c];
                reorder(&z.re, &s->rotations[d]);
                reorder(&z.im, &s->rotations[d]);
                rotated.rhs[k].colour[c].re = z.re;
                rotated.rhs[k].colour[c].im = z.im;
            }
            from = &rotated;
        }
        add_link_times(sum, u, &s->signs[d][entry & SIGN_BITS], from);
    }
}
