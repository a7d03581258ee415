/* The neighbours and links of the sites of one parity. The build sets RHS, and HALF if quarks and
   links are stored in 16 bits. */
#ifndef HALF
#define HALF 0
#endif
#define SUMS RHS
#include "vectors.h"

#include "../arithmetic/quarks.h"

#include "../arithmetic/rotations.h"

#if HALF
#include "../arithmetic/half.h"

typedef half_quark stored_quark;
INLINE void load(quark *out, const stored_quark *from) { unpack_quark(out, from); }
INLINE void store(stored_quark *to, const quark *q) { pack_quark(to, q); }
#else
typedef quark stored_quark;
INLINE void load(quark *out, const stored_quark *from) { set_scaled(out, 1, from); }
INLINE void store(stored_quark *to, const quark *q) { set_scaled(to, 1, q); }
#endif

enum { QUARK_VECTORS = sizeof(stored_quark) / sizeof(vreal) };
typedef struct { stored_quark rhs[RHS]; } site;

/* An entry of the neighbour table is a site's index above these flags. See site_order.py. */
enum { SIGN_BITS = 3, ANTIPERIODIC = 2, ROTATED = 4, GHOST = 8, FLAG_BITS = 4 };

/* Direction 2 mu is forward, and 2 mu + 1 backward. */
typedef struct {
    const uint32_t (*neighbours)[8];
    const vindex *lane_orders;
    const vreal (*weights)[SIGN_BITS + 1]; /* a half, with the hop's sign */
    vreal *links;
    long sites, stream_length;
    long beyond_cache;
} stencil;

INLINE const site *neighbour(uint32_t entry, const site *in, const site *ghosts)
{
    return (entry & GHOST ? ghosts : in) + (entry >> FLAG_BITS);
}

/* The neighbours of several right-hand sides would not fit the first level of cache. */
enum { CACHE_LINE = 64, LOCALITY = RHS == 1 ? 3 : 1 };
enum { QUARK_LINES = (sizeof(stored_quark) + CACHE_LINE - 1) / CACHE_LINE };

INLINE void prefetch(const stored_quark *q)
{
    EACH(n, QUARK_LINES) __builtin_prefetch((const char *)q + CACHE_LINE * n, 0, LOCALITY);
}

/* Another core may hold its lines, from reading them as neighbours. */
INLINE void prefetch_to_write(stored_quark *q)
{
    EACH(n, QUARK_LINES) __builtin_prefetch((char *)q + CACHE_LINE * n, 1, LOCALITY);
}

/* One right-hand side of a neighbour, with its lanes in our order. */
INLINE void fetch_quark(stored_quark *out, const stored_quark *from, uint32_t entry,
                        const vindex *order)
{
#if HALF
    EACH(c, 3) out->colour[c] = from->colour[c];
    out->size = from->size;
    if (__builtin_expect(entry & ROTATED, 0)) {
        EACH(c, 3) out->colour[c] = bits_of(shuffled(from_bits(out->colour[c]), *order));
        out->size = shuffled(out->size, *order);
    }
#else
    vcomplex *z = out->colour;
    EACH(c, 3) z[c] = complex_of(from->colour[c].re, from->colour[c].im);
    if (__builtin_expect(entry & ROTATED, 0))
        EACH(c, 3) z[c] = reordered(z[c], *order);
#endif
}

/* The first real of a matrix in a field of links with `lanes` lanes, as laid out by cells.py. */
INLINE long link_offset(int64_t place, int mu, long lanes)
{
    return ((place >> LANE_BITS) * 4 + mu) * 18 * lanes + (place & LANE_MASK);
}
