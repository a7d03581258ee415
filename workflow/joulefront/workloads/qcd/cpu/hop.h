/* The staggered hopping term. */
#include "stencil.h"

/* The hardware prefetcher alone leaves the memory idle during the arithmetic, so links and
   neighbours are fetched ahead, but for those that were used a moment ago. */
enum { SITES_AHEAD = RHS == 1 ? 2 : 1, FIRST_FAR_DIRECTION = RHS == 1 ? 4 : 2 };

/* sum = 2 D in, at site i. If `is_last`, the sites ahead may not exist. */
INLINE void sum_hops(site *sum, const stencil *s, long i, int is_last, const site *in,
                     const site *ghosts)
{
    const uint32_t *entries = (const uint32_t *)s->neighbours + 8 * i;
    const uint32_t *ahead = is_last ? entries : entries + 8 * SITES_AHEAD;
    ROLLED for (int k = 0; k < RHS; k++) EACH(c, 3) sum->rhs[k].colour[c] = constant(0);
    ROLLED for (int d = 0; d < 8; d++) {
        const site *from = neighbour(entries[d], in, ghosts);
        const vreal sign = s->signs[d][entries[d] & SIGN_BITS];
        rotations link;
        matrix whole;
        prepared_link u;
        EACH(n, LINK_REALS) {
            __builtin_prefetch(link_real(s, i + 1, d, n));
            link.u[n] = *link_real(s, i, d, n);
        }
        if (RHS > 1) {
            multiply_out(&whole, &link, sign);
            prepare_link(&u, &whole);
        }
        ROLLED for (int k = 0; k < RHS; k++) {
            if ((RHS > 1 || s->beyond_cache) && d >= FIRST_FAR_DIRECTION)
                prefetch(&neighbour(ahead[d], in, ghosts)->rhs[k]);
            quark psi;
            fetch_quark(&psi, &from->rhs[k], entries[d], &s->lane_orders[d]);
            if (RHS > 1)
                add_link_times(&sum->rhs[k], &u, &psi);
            else
                add_rotated(&sum->rhs[k], &link, sign, &psi);
        }
    }
}

/* This thread's part of `hop`. */
INLINE void hop_on_thread(const stencil s, const site *in, const site *ghosts, site *out,
                          const double *a, const double *b, const site *y, tally *norm, long first,
                          long end)
{
#pragma omp for schedule(static) nowait
    for (long i = first; i < end; i++) {
        site sum;
        sum_hops(&sum, &s, i, i + SITES_AHEAD >= end, in, ghosts);
        ROLLED for (int k = 0; k < RHS; k++) {
            quark result, *to = &out[i].rhs[k];
            set_scaled(&result, y ? a[k] / 2 : 0.5, &sum.rhs[k]);
            if (y) {
                prefetch(&y[i + SITES_AHEAD].rhs[k]);
                prefetch(&out[i + SITES_AHEAD].rhs[k]);
                add_scaled(&result, b[k], &y[i].rhs[k]);
                add_scaled(&result, 1, to);
            }
            add_to_tally(norm, k, real_dot(result.colour, result.colour));
            if (s.beyond_cache && !y)
                EACH(c, 3) {
                    store_past_cache(&to->colour[c].re, result.colour[c].re);
                    store_past_cache(&to->colour[c].im, result.colour[c].im);
                }
            else
                set_scaled(to, 1, &result);
        }
    }
    finish_stores();
}
