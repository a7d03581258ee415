/* Kernels on quark fields of one parity. Coefficients and sums have one element for each
   right-hand side. Flops and bytes are in ../cost.py.

   Every thread of a team calls them, from tape.c. A thread adds its part of the sums to its own
   `sums`, and does not wait for the others. */
#include <string.h>

#include "hop.h"

#include "packing.h"

/* On sites [first, end): out = D in, or with y, out += a D in + b y. Sums |out|^2.
   Each thread does one of so many pieces of its share. */
void hop(const stencil *s, const site *in, const site *ghosts, site *out, const double *a,
         const double *b, const site *y, double *sums, long first, long end, long piece,
         long pieces)
{
    const long all = omp_get_num_threads() * pieces, mine = omp_get_thread_num() * pieces + piece;
    const long count = end - first;
    tally norm = {0};
    hop_on_thread(*s, in, ghosts, out, a, b, y, &norm, first + count * mine / all,
                  first + count * (mine + 1) / all);
    add_lanes(sums, &norm);
}

/* Sums Re(x^dagger y). */
void dot(long sites, const site *x, const site *y, double *sums)
{
    tally sum = {0};
#pragma omp for schedule(static) nowait
    for (long i = 0; i < sites; i++)
        ROLLED for (int k = 0; k < RHS; k++) {
            quark left, right;
            load(&left, &x[i].rhs[k]);
            load(&right, &y[i].rhs[k]);
            add_to_tally(&sum, k, real_dot(left.colour, right.colour));
        }
    add_lanes(sums, &sum);
}

/* y += a x */
void axpy(long sites, const double *a, const site *x, site *y)
{
#pragma omp for schedule(static) nowait
    for (long i = 0; i < sites; i++)
        ROLLED for (int k = 0; k < RHS; k++) {
            quark term, sum;
            load(&term, &x[i].rhs[k]);
            load(&sum, &y[i].rhs[k]);
            add_scaled(&sum, a[k], &term);
            store(&y[i].rhs[k], &sum);
        }
}

/* x += alpha p, then p = r + beta p. Sums |p|^2. */
void advance(long sites, const double *restrict alpha, const double *restrict beta, const site *r,
             site *p, quark (*x)[RHS], double *sums)
{
    tally norm = {0};
#pragma omp for schedule(static) nowait
    for (long i = 0; i < sites; i++)
        ROLLED for (int k = 0; k < RHS; k++) {
            quark direction, residual;
            if (HALF) { /* unpacking keeps the core from reading far ahead by itself */
                enum { AHEAD = 8, X_LINES = (sizeof(quark) + CACHE_LINE - 1) / CACHE_LINE };
                prefetch(&r[i + AHEAD].rhs[k]);
                prefetch_to_write(&p[i + AHEAD].rhs[k]);
                EACH(n, X_LINES) __builtin_prefetch((char *)&x[i + AHEAD][k] + CACHE_LINE * n, 1);
            }
            load(&direction, &p[i].rhs[k]);
            load(&residual, &r[i].rhs[k]);
            advance_site(&x[i][k], alpha[k], &direction, beta[k], 1, &residual);
            store(&p[i].rhs[k], &direction);
            add_to_tally(&norm, k, real_dot(direction.colour, direction.colour));
        }
    add_lanes(sums, &norm);
}

/* to = from, or zero without `from`. As the first touch, it puts pages near their threads. */
void assign(long sites, const site *from, site *to)
{
#pragma omp for schedule(static) nowait
    for (long i = 0; i < sites; i++)
        if (from)
            memmove(&to[i], &from[i], sizeof(site));
        else
            memset(&to[i], 0, sizeof(site));
}

enum { SITE_VECTORS = QUARK_VECTORS * RHS };

/* Copies some lanes of some sites into a message. */
void pack_face(long count, const int64_t *sites, long width, const int64_t *lanes, const site *in,
               real *message)
{
#pragma omp for schedule(static) nowait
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
#pragma omp for schedule(static) nowait
    for (long i = 0; i < count; i++)
        ROLLED for (int v = 0; v < SITE_VECTORS; v++) {
            const vreal *own = (const vreal *)&in[sites[i]] + v;
            const real *received = message + (i * SITE_VECTORS + v) * width;
            vreal *to = (vreal *)&ghosts[i] + v;
            for (int l = 0; l < LANES; l++)
                (*to)[l] = origins[l] < 0 ? received[~origins[l]] : (*own)[origins[l]];
        }
}
