/* Where a site of one parity and its neighbours lie. It is worked out, since a table would add 7%
   to the bytes of a hop in single precision. Of the sites 2 i and 2 i + 1 in natural order, one is
   even and one odd, and each is site i of its parity. So it is on a face, too. */
#pragma once
#include "sites.h"

#include "../arithmetic/quarks.h"

/* As in operator.py. Direction 2 mu is forward, and 2 mu + 1 backward. */
struct stencil {
    int parity, sites, last_time, extent[4], origin[4];
    int first_ghost[8]; /* negative where the lattice is not cut */
};

struct point { int number, at[4]; };

INLINE point locate(const stencil &s, int i)
{
    point p;
    unsigned rest = 2 * i;
    EACH(mu, 3) p.at[mu] = rest % s.extent[mu], rest /= s.extent[mu];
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
    return s.first_ghost[d] >= 0 && at_edge(s, p, d);
}

/* The staggered phase times the sign of the boundary. Two rows of a link cannot hold it. */
INLINE real link_sign(const stencil &s, const point &p, int d)
{
    int flips = d / 2 == 3 && p.at[3] + s.origin[3] == (d & 1 ? 0 : s.last_time);
    EACH(mu, 3) if (mu < d / 2) flips += p.at[mu] + s.origin[mu];
    return flips & 1 ? -1 : 1;
}

INLINE quark load_strided(const PAIR *first, long stride)
{
    quark q;
    EACH(c, 3) {
        const PAIR z = first[c * stride];
        q.colour[c] = complex_of(z.x, z.y);
    }
    return q;
}

INLINE quark load_quark(const PAIR *field, long sites, int i)
{
    return load_strided(field + 3 * threadIdx.y * sites + i, sites);
}

INLINE void store_quark(PAIR *field, long sites, int i, const quark &q)
{
    EACH(c, 3) field[(3 * threadIdx.y + c) * sites + i] = {q.colour[c].re, q.colour[c].im};
}

/* Ghosts are [site][row][colour], as they arrive. */
template <bool MAY_BE_GHOST>
INLINE quark neighbour(const stencil &s, const point &p, int d, const PAIR *field,
                       const PAIR *ghosts)
{
    const int extent = s.extent[d / 2];
    int stride = 1;
    EACH(mu, 3) if (mu < d / 2) stride *= s.extent[mu];
    if (MAY_BE_GHOST && needs_ghost(s, p, d)) {
        const int on_face = p.number % stride + p.number / (stride * extent) * stride;
        const long ghost = s.first_ghost[d] + on_face / 2;
        return load_strided(ghosts + 3 * (ghost * blockDim.y + threadIdx.y), 1);
    }
    const int jump = at_edge(s, p, d) ? (1 - extent) * stride : stride;
    return load_quark(field, s.sites, (p.number + (d & 1 ? -jump : jump)) >> 1);
}
