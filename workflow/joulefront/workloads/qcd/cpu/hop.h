/* The staggered hopping term. */
#include "links.h"

/* The hardware prefetcher alone leaves the memory idle during the arithmetic, so links and
   neighbours are fetched ahead, but for those along x and y, which were used a moment ago. */
enum { SITES_AHEAD = RHS == 1 ? 2 : 1, FIRST_FAR_DIRECTION = 4 };
enum { AS_MATRIX = RHS > (IN_CACHE ? 3 : 1) };

/* What the hops to one site share. */
typedef struct {
    const stencil *s;
    long i;
    const uint32_t *entries, *ahead; /* of the neighbour table, for this site and a later one */
    const site *in, *ghosts;
} hops;

INLINE vreal weight_of(const hops *h, int d) { return h->s->weights[d][h->entries[d] & SIGN_BITS]; }

INLINE void fetch_neighbour(stored_quark *out, const hops *h, int d, int k)
{
    const uint32_t entry = h->entries[d];
    if ((RHS > 1 || (!IN_CACHE && h->s->beyond_cache)) && d >= FIRST_FAR_DIRECTION)
        prefetch(&neighbour(h->ahead[d], h->in, h->ghosts)->rhs[k]);
    fetch_quark(out, &neighbour(entry, h->in, h->ghosts)->rhs[k], entry, &h->s->lane_orders[d]);
}

/* The forward hop `d` and the backward one after it, step by step in turns. */
INLINE void add_pair(quark *sum, const hops *h, int d, int k)
{
    stored_quark near[2];
#if HALF
    quark work[2];
#else
    vreal scales[2][3];
#endif
    EACH(step, LINK_STEPS) EACH(back, 2) {
        stored_link u;
        load_link(&u, h->s, h->i, d + back);
        if (step == 1) fetch_neighbour(&near[back], h, d + back, k);
        const vreal weight = weight_of(h, d + back);
#if HALF
        quaternion_step(step, sum, &u, back, weight, &near[back], &work[back]);
#else
        if (IN_CACHE)
            givens_step(step, sum, u.reals, weight, &near[back]);
        else
            rotation_step(step, sum, u.reals, weight, &near[back], scales[back]);
#endif
        __asm__ volatile("" ::: "memory"); /* a link is read again, rather than spilled */
    }
}

/* For several right-hand sides it is less work to multiply the link out. */
INLINE void add_by_matrix(quark *sums, const hops *h, int d)
{
    stored_link link;
    factors f;
    matrix whole;
    prepared_link u;
    load_link(&link, h->s, h->i, d);
    factors_of(&f, &link, d);
    multiply_out(&whole, &f, weight_of(h, d));
    prepare_link(&u, &whole);
    ROLLED for (int k = 0; k < RHS; k++) {
        stored_quark near;
        quark psi;
        fetch_neighbour(&near, h, d, k);
        load(&psi, &near);
        add_link_times(&sums[k], &u, &psi);
    }
}

INLINE void add_both_ways(quark *sums, const hops *h, int d)
{
    EACH(back, 2) prefetch_link(h->s, h->i, d + back, SITES_AHEAD);
    if (AS_MATRIX)
        ROLLED for (int back = 0; back < 2; back++) add_by_matrix(sums, h, d + back);
    else
        ROLLED for (int k = 0; k < RHS; k++) add_pair(&sums[k], h, d, k);
}

/* sums = D in, at one site. */
INLINE void sum_hops(quark *sums, const hops *h)
{
    ROLLED for (int k = 0; k < RHS; k++) EACH(c, 3) sums[k].colour[c] = constant(0);
#if HALF
    const uint32_t *in_time = h->entries + FORWARD_IN_TIME;
    const int are_unit = has_unit_link(in_time[0] | in_time[1]);
    if (AS_MATRIX)
        ROLLED for (int mu = 0; mu < 3; mu++) add_both_ways(sums, h, 2 * mu);
    else
        EACH(mu, 3) add_both_ways(sums, h, 2 * mu);
    if (!are_unit) add_both_ways(sums, h, FORWARD_IN_TIME);
    if (!AS_MATRIX) finish_quaternion_sum(sums);
    if (are_unit)
        ROLLED for (int k = 0; k < RHS; k++) EACH(back, 2) {
            half_quark near;
            fetch_neighbour(&near, h, FORWARD_IN_TIME + back, k);
            add_half_quark(&sums[k], weight_of(h, FORWARD_IN_TIME + back), &near);
        }
#else
    ROLLED for (int mu = 0; mu < 4; mu++) add_both_ways(sums, h, 2 * mu);
#endif
}

INLINE void store_result(stored_quark *to, const quark *q, int is_past_cache)
{
#if !HALF
    if (is_past_cache) {
        EACH(c, 3) {
            store_past_cache(&to->colour[c].re, q->colour[c].re);
            store_past_cache(&to->colour[c].im, q->colour[c].im);
        }
        return;
    }
#endif
    (void)is_past_cache;
    store(to, q);
}

/* `hop` on this thread's sites. */
INLINE void hop_on_thread(const stencil s, const site *in, const site *ghosts, site *out,
                          const double *a, const double *b, const site *y, tally *norm, long first,
                          long end)
{
    const int is_past_cache = s.beyond_cache && !y && !HALF; /* 16-bit quarks may well stay */
    for (long i = first; i < end; i++) {
        const uint32_t *entries = s.neighbours[i];
        const hops h = {&s, i, entries, s.neighbours[i + SITES_AHEAD < end ? i + SITES_AHEAD : i],
                        in, ghosts};
        quark sum[RHS];
        sum_hops(sum, &h);
        ROLLED for (int k = 0; k < RHS; k++) {
            stored_quark *to = &out[i].rhs[k];
            quark result, term;
            set_scaled(&result, 1, &sum[k]);
            if (!is_past_cache) prefetch_to_write(&out[i + SITES_AHEAD].rhs[k]);
            if (y) {
                set_scaled(&result, a[k], &result);
                prefetch(&y[i + SITES_AHEAD].rhs[k]);
                load(&term, &y[i].rhs[k]);
                add_scaled(&result, b[k], &term);
                load(&term, to);
                add_scaled(&result, 1, &term);
            }
            add_to_tally(norm, k, real_dot(result.colour, result.colour));
            store_result(to, &result, is_past_cache);
        }
    }
    finish_stores();
}
