/* The staggered hopping term. The build sets LINK_REALS, which chooses the form of the links. */
#include "stencil.h"

#include "../arithmetic/givens.h"

enum { IN_CACHE = LINK_REALS == GIVENS_REALS, AS_MATRIX = RHS > (IN_CACHE ? 3 : 1) };
enum { LINK_VECTORS = HALF ? LINK_REALS / 2 : LINK_REALS };

/* From memory, a core draws more from many streams than from one. */
INLINE vreal *link_real(const stencil *s, long i, int d, int n)
{
    return s->links + (IN_CACHE ? (8 * i + d) * LINK_REALS + n : n * s->stream_length + 8 * i + d);
}

/* The hardware prefetcher alone leaves the memory idle during the arithmetic, so links and
   neighbours are fetched ahead, but for those along x and y, which were used a moment ago. */
enum { SITES_AHEAD = RHS == 1 ? 2 : 1, FIRST_FAR_DIRECTION = 4 };

/* In two stages: the first level of cache can wait for only a few lines from memory at once. */
INLINE void prefetch_link_real(const stencil *s, long i, int d, int n)
{
    __builtin_prefetch(link_real(s, i + SITES_AHEAD, d, n), 0, 1);
    __builtin_prefetch(link_real(s, i, d + 2, n));
}

/* sum = D in, at site i. If `is_last`, the sites ahead may not exist. */
INLINE void sum_hops(quark *sum, const stencil *s, long i, int is_last, const site *in,
                     const site *ghosts)
{
    const uint32_t *entries = (const uint32_t *)s->neighbours + 8 * i;
    const uint32_t *ahead = is_last ? entries : entries + 8 * SITES_AHEAD;
    ROLLED for (int k = 0; k < RHS; k++) EACH(c, 3) sum[k].colour[c] = constant(0);
    ROLLED for (int d = 0; d < 8; d++) {
        const site *from = neighbour(entries[d], in, ghosts);
        const vreal weight = s->weights[d][entries[d] & SIGN_BITS];
        vreal link[GIVENS_REALS];
        prepared_link u;
        EACH(n, LINK_VECTORS) {
            if (!IN_CACHE) prefetch_link_real(s, i, d, n);
            link[n] = *link_real(s, i, d, n);
        }
#if HALF
        half_link packed;
        EACH(n, LINK_WORDS) packed.word[n] = bits_of(link[n]);
#endif
        if (AS_MATRIX) {
            factors f;
            matrix whole;
#if HALF
            factors_of_half(&f, &packed);
#else
            IN_CACHE ? factors_of_givens(&f, link) : factors_of_rotations(&f, link);
#endif
            multiply_out(&whole, &f, weight);
            prepare_link(&u, &whole);
        }
        ROLLED for (int k = 0; k < RHS; k++) {
            if ((RHS > 1 || (!IN_CACHE && s->beyond_cache)) && d >= FIRST_FAR_DIRECTION)
                prefetch(&neighbour(ahead[d], in, ghosts)->rhs[k]);
            stored_quark near;
            fetch_quark(&near, &from->rhs[k], entries[d], &s->lane_orders[d]);
            if (AS_MATRIX) {
                quark psi;
                load(&psi, &near);
                add_link_times(&sum[k], &u, &psi);
            } else {
#if HALF
                add_half_hop(&sum[k], &packed, weight, &near);
#else
                if (IN_CACHE)
                    add_by_givens(&sum[k], link, weight, &near);
                else
                    add_rotated(&sum[k], link, weight, &near);
#endif
            }
        }
    }
}

INLINE void store_quark_past_cache(stored_quark *to, const quark *q)
{
#if HALF
    half_quark packed;
    pack_quark(&packed, q);
    EACH(c, 3) store_past_cache((vreal *)&to->colour[c], from_bits(packed.colour[c]));
    store_past_cache(&to->size, packed.size);
#else
    EACH(c, 3) {
        store_past_cache(&to->colour[c].re, q->colour[c].re);
        store_past_cache(&to->colour[c].im, q->colour[c].im);
    }
#endif
}

/* `hop` on this thread's sites. */
INLINE void hop_on_thread(const stencil s, const site *in, const site *ghosts, site *out,
                          const double *a, const double *b, const site *y, tally *norm, long first,
                          long end)
{
    for (long i = first; i < end; i++) {
        quark sum[RHS];
        sum_hops(sum, &s, i, i + SITES_AHEAD >= end, in, ghosts);
        ROLLED for (int k = 0; k < RHS; k++) {
            stored_quark *to = &out[i].rhs[k];
            quark result, term;
            set_scaled(&result, 1, &sum[k]);
            if (y) {
                set_scaled(&result, a[k], &result);
                prefetch(&y[i + SITES_AHEAD].rhs[k]);
                prefetch(&out[i + SITES_AHEAD].rhs[k]);
                load(&term, &y[i].rhs[k]);
                add_scaled(&result, b[k], &term);
                load(&term, to);
                add_scaled(&result, 1, &term);
            }
            add_to_tally(norm, k, real_dot(result.colour, result.colour));
            if (s.beyond_cache && !y)
                store_quark_past_cache(to, &result);
            else
                store(to, &result);
        }
    }
    finish_stores();
}
