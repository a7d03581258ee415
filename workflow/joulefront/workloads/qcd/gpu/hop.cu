/* The staggered hopping term. A thread keeps the sums of RHS right-hand sides in its registers, so
   it loads and unpacks each link once for all of them. The rows of a block share it in L1. */
#include "stencil.h"

/* sums += weight U psi, for each psi at `near`. */
INLINE void add_direction(quark *sums, const LINK_WORD *words, real weight, const QUARK_WORD *near)
{
    stored_link link; /* It is read once, so it should not push quarks out of the cache. */
    EACH(n, stored_link::WORDS) link.word[n] = __ldcs(words + n * WARP);
    if constexpr (RHS == 1) {
        add_hop(sums, link, weight, fetch(near));
    } else {
        factors f;
        matrix u;
        factors_of(&f, link);
        multiply_out(&u, &f, weight);
        EACH(k, RHS) {
            const quark psi = unpacked(fetch(near, k));
            vcomplex *sum = sums[k].colour;
            ELEMENTS(r, c) sum[r] = plus_product(sum[r], u.e[r][c], psi.colour[c]);
        }
    }
}

/* On the SURFACE, `order` lists its sites. Otherwise it lists the chunks, or is null. */
INLINE int site_to_do(int count, const int *order)
{
    const unsigned place = thread_site();
    if (SURFACE) return place < count ? order[place] : -1;
    if (place - place % WARP >= count) return -1;
    const int i = order ? order[place / WARP] * WARP + place % WARP : place;
    return i < count ? i : -1;
}

/* out = D x, or with y, out += a D x + b y. On the SURFACE, or on all other sites. It leaves the
   sums of |out|^2 in partials[block][right-hand side].

   Told that one block is enough, the compiler spends its registers on loading early. */
KERNEL __launch_bounds__(MOST_THREADS, 1)
hop(int count, const int *restrict order, stencil s, const LINK_WORD *restrict links,
    const QUARK_WORD *restrict x, const QUARK_WORD *restrict ghosts, QUARK_WORD *restrict out,
    const double *restrict a, const double *restrict b, const QUARK_WORD *restrict y,
    double *restrict partials)
{
    double norms[RHS] = {0};
    const int i = site_to_do(count, order);
    const point p = locate(s, i);
    bool is_on_surface = false;
    EACH(d, 8) is_on_surface |= needs_ghost(s, p, d);
    if (i >= 0 && (SURFACE || !is_on_surface)) {
        quark sums[RHS];
        EACH(k, RHS) sums[k] = no_quark();
        EACH(d, 8) {
            const real weight = link_sign(s, p, d) * real(d & 1 ? -0.5 : 0.5);
            const QUARK_WORD *near = neighbour<SURFACE>(s, p, d, x, ghosts);
            add_direction(sums, link_at(links, i, d), weight, near);
        }
        if (y) EACH(k, RHS) {
            const quark hopped = sums[k], other = load_quark(y, i, k);
            sums[k] = load_quark(out, i, k);
            add_scaled(&sums[k], a[threadIdx.y * RHS + k], &hopped);
            add_scaled(&sums[k], b[threadIdx.y * RHS + k], &other);
        }
        EACH(k, RHS) {
            store_quark(out, i, sums[k], k);
            norms[k] = real_dot(sums[k].colour, sums[k].colour);
        }
    }
    sum_rows(norms, partials + (long)blockIdx.x * blockDim.y * RHS);
}
