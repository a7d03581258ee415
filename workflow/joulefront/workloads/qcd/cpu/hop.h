/* The staggered hopping term, with links stored in the order of use and without third rows. */
#include "vectors.h"

/* An entry of the neighbour table is a site's index above these flags. See layout.py. */
enum { SIGN_BITS = 3, ROTATED = 4, GHOST = 8, FLAG_BITS = 4 };

/* The hardware prefetcher alone leaves the memory idle during the arithmetic. Neighbours along x
   and y were used a moment ago, so only those along z and t are fetched ahead. */
enum { LINKS_AHEAD = 8, SITES_AHEAD = 4, FIRST_FAR_DIRECTION = 4 };

/* For the sites of one parity. Direction 2 mu is forward, and 2 mu + 1 backward. */
typedef struct {
    const uint32_t (*neighbours)[8];
    const vindex *rotations;
    const vreal (*signs)[SIGN_BITS + 1];
    /* [row][column][8 site + direction]. A core draws more from six streams than from one. */
    vcomplex *links;
    long stream_length;
    long beyond_cache;
} stencil;

/* One link: its first element, and the distance to each next one. A copy would be spilled. */
typedef struct { vcomplex *first; long stride; } link_rows;

INLINE link_rows link_at(const stencil *s, long i, int d)
{
    return (link_rows){s->links + 8 * i + d, s->stream_length};
}

INLINE vcomplex *element(link_rows u, int row, int column)
{
    return u.first + (3 * row + column % 3) * u.stride;
}

INLINE const site *neighbour(uint32_t entry, const site *in, const site *ghosts)
{
    return (entry & GHOST ? ghosts : in) + (entry >> FLAG_BITS);
}

INLINE void prefetch_neighbours(long i, const stencil *s, const site *in, const site *ghosts)
{
    for (int d = FIRST_FAR_DIRECTION; d < 8; d++)
        prefetch(neighbour(s->neighbours[i][d], in, ghosts), sizeof(site));
}

INLINE void add_product(vcomplex *sum, const vcomplex *a, const vcomplex *b)
{
    sum->re += a->re * b->re;
    sum->im += a->re * b->im;
    sum->re -= a->im * b->im;
    sum->im += a->im * b->re;
}

/* Element c of conj(row 0 x row 1). */
INLINE vcomplex third_row(link_rows u, int c)
{
    const vcomplex *a = element(u, 0, c + 1), *b = element(u, 1, c + 2);
    const vcomplex *p = element(u, 0, c + 2), *q = element(u, 1, c + 1);
    return (vcomplex){a->re * b->re - a->im * b->im - p->re * q->re + p->im * q->im,
                      p->re * q->im + p->im * q->re - a->re * b->im - a->im * b->re};
}

/* The stored rows carry the link's sign. It cancels in their cross product, so it is put back. */
INLINE void add_link_times(site *sum, link_rows u, const vreal *sign, const site *from)
{
    vcomplex third[RHS] = {0};
    EACH(c, 3) {
        const vcomplex last = third_row(u, c);
        for (int k = 0; k < RHS; k++) {
            const vcomplex *psi = &from->rhs[k].colour[c];
            add_product(&sum->rhs[k].colour[0], element(u, 0, c), psi);
            add_product(&sum->rhs[k].colour[1], element(u, 1, c), psi);
            add_product(&third[k], &last, psi);
        }
    }
    for (int k = 0; k < RHS; k++) {
        sum->rhs[k].colour[2].re += *sign * third[k].re;
        sum->rhs[k].colour[2].im += *sign * third[k].im;
    }
}

/* Adds 2 D in, at site i. */
INLINE void add_hops(site *sum, long i, const stencil *s, const site *in, const site *ghosts)
{
    ROLLED for (int d = 0; d < 8; d++) {
        const link_rows u = link_at(s, i, d);
        EACH(r, 2) EACH(c, 3) prefetch(element(u, r, c) + LINKS_AHEAD, sizeof(vcomplex));
        const uint32_t entry = s->neighbours[i][d];
        const site *from = neighbour(entry, in, ghosts);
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
