/* Kernels on quark fields of one parity. Coefficients and sums have one element for each
   right-hand side, and sums are added to `total`. Flops and bytes are in ../cost.py. */
#include <complex.h>
#include <string.h>

#include "hop.h"

INLINE void add_scaled(quark *y, real a, const quark *x)
{
    EACH(c, 3) {
        y->colour[c].re += a * x->colour[c].re;
        y->colour[c].im += a * x->colour[c].im;
    }
}

INLINE void set_scaled(quark *y, real a, const quark *x)
{
    EACH(c, 3) {
        y->colour[c].re = a * x->colour[c].re;
        y->colour[c].im = a * x->colour[c].im;
    }
}

INLINE void store(quark *to, const quark *x, int past_cache)
{
    EACH(c, 3) {
        if (past_cache) {
            store_past_cache(&to->colour[c].re, &x->colour[c].re);
            store_past_cache(&to->colour[c].im, &x->colour[c].im);
        } else {
            to->colour[c].re = x->colour[c].re;
            to->colour[c].im = x->colour[c].im;
        }
    }
}

/* On sites [first, end): out = D in, or with y, out += a D in + b y. Sums |out|^2. */
void hop(const stencil *tables, const site *in, const site *ghosts, site *out, const double *a,
         const double *b, const site *y, double *total, long first, long end)
{
#pragma omp parallel
    {
        const stencil s = *tables;
        tally norm = {0};
#pragma omp for schedule(static) nowait
        for (long i = first; i < end; i++) {
            if (s.beyond_cache && i + SITES_AHEAD < end) {
                prefetch_neighbours(i + SITES_AHEAD, &s, in, ghosts);
                if (y) {
                    prefetch(&y[i + SITES_AHEAD], sizeof(site));
                    prefetch(&out[i + SITES_AHEAD], sizeof(site));
                }
            }
            site sum = {0};
            add_hops(&sum, i, &s, in, ghosts);
            for (int k = 0; k < RHS; k++) {
                quark *result = &sum.rhs[k];
                set_scaled(result, y ? a[k] / 2 : 0.5, result);
                if (y) {
                    add_scaled(result, b[k], &y[i].rhs[k]);
                    add_scaled(result, 1, &out[i].rhs[k]);
                }
                tally_dot(&norm, k, result, result);
                store(&out[i].rhs[k], result, s.beyond_cache && !y);
            }
        }
        finish_stores();
        add_tallies(total, norm);
    }
}

/* Sums Re(x^dagger y). */
void dot(long sites, const site *x, const site *y, double *total)
{
#pragma omp parallel
    {
        tally sum = {0};
#pragma omp for schedule(static) nowait
        for (long i = 0; i < sites; i++)
            for (int k = 0; k < RHS; k++) tally_dot(&sum, k, &x[i].rhs[k], &y[i].rhs[k]);
        add_tallies(total, sum);
    }
}

/* y += a x */
void axpy(long sites, const double *a, const site *x, site *y)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++)
        for (int k = 0; k < RHS; k++) add_scaled(&y[i].rhs[k], a[k], &x[i].rhs[k]);
}

/* x += alpha p, then p = r + beta p. Sums |p|^2. */
void advance(long sites, const double *alpha, const double *beta, const site *r, site *p, site *x,
             double *total)
{
#pragma omp parallel
    {
        tally norm = {0};
#pragma omp for schedule(static) nowait
        for (long i = 0; i < sites; i++)
            for (int k = 0; k < RHS; k++) {
                quark *direction = &p[i].rhs[k];
                add_scaled(&x[i].rhs[k], alpha[k], direction);
                set_scaled(direction, beta[k], direction);
                add_scaled(direction, 1, &r[i].rhs[k]);
                tally_dot(&norm, k, direction, direction);
            }
        add_tallies(total, norm);
    }
}

/* to = from, or zero without `from`. As the first touch, it puts pages near their threads. */
void assign(long sites, const site *from, site *to)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++) to[i] = from ? from[i] : (site){0};
}

/* Fills the links from matrices in natural order, where lane l of site i is at places[i][l].
   A backward link is the adjoint of the one that starts a site lower. */
void pack_links(long sites, const stencil *s, const double complex (*matrices)[4][3][3],
                const int64_t (*places)[LANES], const int64_t *widths)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++)
        ROLLED for (int l = 0; l < LANES; l++) {
            const long here = places[i][l];
            long stride = 1;
            ROLLED for (int mu = 0; mu < 4; stride *= widths[mu++]) {
                const long step = here / stride % widths[mu] ? -1 : widths[mu] - 1;
                const long below = here + step * stride;
                EACH(backward, 2) {
                    const int d = 2 * mu + backward;
                    const double sign = s->signs[d][s->neighbours[i][d] & SIGN_BITS][l];
                    EACH(r, 2) EACH(c, 3) {
                        const double complex z =
                            backward ? conj(matrices[below][mu][c][r]) : matrices[here][mu][r][c];
                        element(link_at(s, i, d), r, c)->re[l] = sign * creal(z);
                        element(link_at(s, i, d), r, c)->im[l] = sign * cimag(z);
                    }
                }
            }
        }
}

enum { SITE_VECTORS = 6 * RHS };

/* Copies some lanes of some sites into a message. */
void pack_face(long count, const int64_t *sites, long width, const int64_t *lanes, const site *in,
               real *message)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++) {
        const vreal *from = (const vreal *)&in[sites[i]];
        real *to = message + i * SITE_VECTORS * width;
        if (width == LANES)
            memcpy(to, from, sizeof(site));
        else
            ROLLED for (int v = 0; v < SITE_VECTORS; v++)
                for (long l = 0; l < width; l++) *to++ = from[v][lanes[l]];
    }
}

/* Where lanes and ranks cut the same direction, ghost lane l is our own lane origins[l], or if
   that is negative, lane ~origins[l] of the message. */
void merge_face(long count, const int64_t *sites, long width, const int64_t *origins,
                const site *in, const real *message, site *ghosts)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++)
        ROLLED for (int v = 0; v < SITE_VECTORS; v++) {
            const vreal *own = (const vreal *)&in[sites[i]] + v;
            const real *received = message + (i * SITE_VECTORS + v) * width;
            vreal *to = (vreal *)&ghosts[i] + v;
            for (int l = 0; l < LANES; l++)
                (*to)[l] = origins[l] < 0 ? received[~origins[l]] : (*own)[origins[l]];
        }
}
