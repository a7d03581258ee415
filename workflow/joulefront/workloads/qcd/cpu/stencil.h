/* The neighbours and links of the sites of one parity. The build sets RHS. */
#define SUMS RHS
#include "vectors.h"

#include "../arithmetic/quarks.h"

typedef struct { quark rhs[RHS]; } site;

/* An entry of the neighbour table is a site's index above these flags. See layout.py. */
enum { SIGN_BITS = 3, ROTATED = 4, GHOST = 8, FLAG_BITS = 4 };

/* Direction 2 mu is forward, and 2 mu + 1 backward. */
typedef struct {
    const uint32_t (*neighbours)[8];
    const vindex *rotations;
    const vreal (*signs)[SIGN_BITS + 1];
    /* [row][column][8 site + direction], without third rows. A core draws more from six streams
       than from one. */
    vcomplex *links;
    long stream_length;
    long beyond_cache;
} stencil;

INLINE vcomplex *element(const stencil *s, long i, int d, int row, int column)
{
    return s->links + (3 * row + column) * s->stream_length + 8 * i + d;
}

INLINE const site *neighbour(uint32_t entry, const site *in, const site *ghosts)
{
    return (entry & GHOST ? ghosts : in) + (entry >> FLAG_BITS);
}

/* One right-hand side of a neighbour, with its lanes in our order. */
INLINE void fetch_quark(quark *out, const quark *from, uint32_t entry, const vindex *rotation)
{
    EACH(c, 3) out->colour[c] = complex_of(from->colour[c].re, from->colour[c].im);
    if (__builtin_expect(entry & ROTATED, 0))
        EACH(c, 3) out->colour[c] = reordered(out->colour[c], *rotation);
}

/* The first real of a matrix in a field of links with `lanes` lanes, as laid out by cells.py. */
INLINE long link_offset(int64_t place, int mu, long lanes)
{
    return ((place >> LANE_BITS) * 4 + mu) * 18 * lanes + (place & LANE_MASK);
}
