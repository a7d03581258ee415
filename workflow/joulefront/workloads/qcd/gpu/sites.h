/* What ../arithmetic asks of a back end, and fields of links in the layout of links.py. */
#pragma once
#include "threads.h"

typedef REAL real;
typedef real vreal;
#define OUTLINE INLINE
INLINE real root(real v) { return sqrt(v); }
INLINE real sign_of(real v) { return v < 0 ? -1 : 1; }

#include "../arithmetic/algebra.h"
#include "../arithmetic/matrices.h"
#include "../arithmetic/noise.h"

struct box {
    const int *steps; /* [direction][place] */
    long places;
};

INLINE long link_element(box b, int place, int mu, int r, int c)
{
    return (9 * mu + 3 * r + c) * b.places + place;
}

INLINE void load_link(matrix *m, const double2 *links, box b, int place, int mu)
{
    ELEMENTS(r, c) {
        const double2 z = links[link_element(b, place, mu, r, c)];
        m->e[r][c] = complex_of(z.x, z.y);
    }
}

INLINE vcomplex gaussian(long seed, long stream, long site, int draw)
{
    double re, im;
    gaussian_pair(philox(seed, stream, site, draw), &re, &im);
    return complex_of(re, im);
}
