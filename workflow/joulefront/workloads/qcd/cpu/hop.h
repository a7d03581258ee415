/* The staggered hopping term. */
#include "stencil.h"

#ifndef LINKS_AHEAD
#define LINKS_AHEAD 8
#endif
#ifndef SITES_AHEAD
#define SITES_AHEAD 2
#endif
#ifndef HINT
#define HINT 3
#endif
#ifndef FAR
#define FAR 0
#endif

INLINE void prefetch_link(const stencil *s, long i, int d)
{
    EACH(r, 2) EACH(c, 3) for (unsigned b = 0; b < sizeof(vcomplex); b += 64)
        __builtin_prefetch((char *)(element(s, i, d, r, c) + LINKS_AHEAD) + b, 0, HINT);
}

INLINE void fetch_rows(matrix *u, const stencil *s, long i, int d)
{
    EACH(r, 2) EACH(c, 3)
        u->e[r][c] = complex_of(element(s, i, d, r, c)->re, element(s, i, d, r, c)->im);
}

/* On sites [first, end): out = D in, or with y, out += a D in + b y. Sums |out|^2. */
INLINE void hop_on_thread(const stencil s, const site *in, const site *ghosts, site *out,
                          const double *a, const double *b, const site *y, tally *norm, long first,
                          long end)
{
#pragma omp for schedule(static) nowait
    for (long i = first; i < end; i++) {
        const long ahead = i + SITES_AHEAD < end ? i + SITES_AHEAD : i;
        vcomplex third_rows[8][3];
        if (RHS > 1)
            ROLLED for (int d = 0; d < 8; d++) {
                matrix u;
                fetch_rows(&u, &s, i, d);
                EACH(c, 3) third_rows[d][c] = third_row(u.e[0], u.e[1], c);
            }
        ROLLED for (int k = 0; k < RHS; k++) {
            quark sum = no_quark();
            if (y && s.beyond_cache) {
                prefetch(&y[ahead].rhs[k], sizeof(quark));
                prefetch(&out[ahead].rhs[k], sizeof(quark));
            }
            ROLLED for (int d = 0; d < 8; d++) {
                if (RHS == 1 || d % RHS == k) prefetch_link(&s, i, d);
                if (s.beyond_cache && d >= FAR)
                    prefetch(&neighbour(s.neighbours[ahead][d], in, ghosts)->rhs[k], sizeof(quark));
                const uint32_t entry = s.neighbours[i][d];
                quark psi;
                fetch_quark(&psi, &neighbour(entry, in, ghosts)->rhs[k], entry, &s.rotations[d]);
                matrix u;
                fetch_rows(&u, &s, i, d);
                EACH(c, 3) u.e[2][c] = RHS > 1 ? third_rows[d][c] : third_row(u.e[0], u.e[1], c);
                add_link_times(&sum, &u, s.signs[d][entry & SIGN_BITS], &psi);
            }
            quark *to = &out[i].rhs[k];
            set_scaled(&sum, y ? a[k] / 2 : 0.5, &sum);
            if (y) {
                add_scaled(&sum, b[k], &y[i].rhs[k]);
                add_scaled(&sum, 1, to);
            }
            add_to_tally(norm, k, real_dot(sum.colour, sum.colour));
            if (s.beyond_cache && !y)
                EACH(c, 3) {
                    store_past_cache(&to->colour[c].re, sum.colour[c].re);
                    store_past_cache(&to->colour[c].im, sum.colour[c].im);
                }
            else
                set_scaled(to, 1, &sum);
        }
    }
    finish_stores();
}
