/* Where a site of one parity and its neighbours lie. It is worked out, since a table would add 10%
   to the bytes of a hop in single precision. Of the sites 2 i and 2 i + 1 in natural order, one is
   even and one odd, and each is site i of its parity. So it is on a face, too. */
#pragma once
#include "storage.h"

/* As in site_order.py. Direction 2 mu is forward, and 2 mu + 1 backward. */
struct stencil {
    int parity, last_time, extent[4], origin[4];
    unsigned multiplier[3], shift[3]; /* which divide by an extent */
    int first_ghost[8];               /* negative where the lattice is not cut */
};

struct point { int number, at[4]; };

INLINE point locate(const stencil &s, int i)
{
    point p;
    unsigned rest = 2 * i;
    EACH(mu, 3) {
        const unsigned quotient = __umulhi(rest, s.multiplier[mu]) >> s.shift[mu];
        p.at[mu] = rest - quotient * s.extent[mu];
        rest = quotient;
    }
    p.at[3] = rest;
    int carry = s.parity;
    EACH(mu, 4) carry ^= (p.at[mu] + s.origin[mu]) & 1;
    p.number = 2 * i + carry;
    EACH(mu, 4) {
        p.at[mu] += carry;
        carry = p.at[mu] == s.extent[mu];
        if (carry) p.at[mu] = 0;
    }
    return p;
}

INLINE bool at_edge(const stencil &s, const point &p, int d)
{
    return p.at[d / 2] == (d & 1 ? 0 : s.extent[d / 2] - 1);
}

INLINE bool needs_ghost(const stencil &s, const point &p, int d)
{
    return (s.first_ghost[d] >= 0) & at_edge(s, p, d);
}

/* The staggered phase times the sign of the boundary. A matrix in SU(3) cannot hold it. */
INLINE real link_sign(const stencil &s, const point &p, int d)
{
    int flips = d / 2 == 3 && p.at[3] + s.origin[3] == (d & 1 ? 0 : s.last_time);
    EACH(mu, 3) if (mu < d / 2) flips += p.at[mu] + s.origin[mu];
    return flips & 1 ? -1 : 1;
}

/* What `fetch` takes. The ghosts are laid out as a field is. */
template <bool MAY_BE_GHOST>
INLINE const QUARK_WORD *neighbour(const stencil &s, const point &p, int d, const QUARK_WORD *field,
                                   const QUARK_WORD *ghosts)
{
    int stride = 1, on_face = 0;
    EACH(mu, 3) if (mu < d / 2) stride *= s.extent[mu];
    EACH(n, 4) if (3 - n != d / 2) on_face = on_face * s.extent[3 - n] + p.at[3 - n];
    const int jump = at_edge(s, p, d) ? (1 - s.extent[d / 2]) * stride : stride;
    const int inside = (p.number + (d & 1 ? -jump : jump)) >> 1;
    const bool is_ghost = MAY_BE_GHOST && needs_ghost(s, p, d);
    return at_site(is_ghost ? ghosts : field, is_ghost ? s.first_ghost[d] + on_face / 2 : inside);
}
