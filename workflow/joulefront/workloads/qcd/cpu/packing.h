/* Links and quarks on their way into this back end's layout and precision. In 16 bits they also go
   into temporal gauge: `turns` holds its G(x) for our sites. This header comes after links.h. */

/* Of matrices that start at `from[l]` for lane l, with their reals `stride` apart. */
OUTLINE void gather(matrix *m, const double *const *from, long stride)
{
    ROLLED for (int l = 0; l < LANES; l++) ELEMENTS(r, c) {
        m->e[r][c].re[l] = from[l][(6 * r + 2 * c) * stride];
        m->e[r][c].im[l] = from[l][(6 * r + 2 * c + 1) * stride];
    }
}

#if HALF
#include "../arithmetic/matrices.h"

/* q = G q, or G^dagger q. */
INLINE void turn_quark(quark *q, factor g)
{
    quark turned = no_quark();
    ELEMENTS(r, c)
        turned.colour[r] = plus_product(turned.colour[r], element(g, r, c), q->colour[c]);
    set_scaled(q, 1, &turned);
}

/* From G in natural order. */
void pack_turns(long sites, const double *g, const int64_t (*places)[LANES], matrix *turns)
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++) {
        const double *from[LANES];
        for (int l = 0; l < LANES; l++) from[l] = g + 18 * (places[i][l] >> LANE_BITS);
        gather(&turns[i], from, 1);
    }
}

/* to = G^dagger from, in single precision. */
void leave_gauge(long sites, const matrix *turns, const quark (*from)[RHS], quark (*to)[RHS])
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++)
        ROLLED for (int k = 0; k < RHS; k++) {
            quark q;
            set_scaled(&q, 1, &from[i][k]);
            turn_quark(&q, oriented(&turns[i], 1));
            set_scaled(&to[i][k], 1, &q);
        }
}
#endif

/* G in natural order, and for the sites of this parity and of the other. */
typedef struct { const double *natural; const matrix *here, *there; } gauge_turns;

/* Fills the stencil's links from a field of matrices, where lane l of site i is at places[i][l].
   A backward link starts a site lower. */
void pack_links(long sites, const stencil *s, const double *matrices, long lanes,
                const int64_t (*places)[LANES], const int64_t (*steps)[8], const gauge_turns *g)
{
    (void)g;
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++)
        ROLLED for (int d = 0; d < 8; d++) {
            const uint32_t entry = s->neighbours[i][d];
            const double *from[LANES];
            matrix u;
            if (d >= FORWARD_IN_TIME && has_unit_link(entry)) {
                ELEMENTS(r, c) u.e[r][c] = constant(r == c);
            } else {
                ROLLED for (int l = 0; l < LANES; l++) {
                    int64_t place = places[i][l];
                    if (d % 2) place = steps[place >> LANE_BITS][d] ^ (place & LANE_MASK);
                    from[l] = matrices + link_offset(place, d / 2, lanes);
                }
                gather(&u, from, lanes);
#if HALF
                matrix far, half_turned;
                const matrix *here = &g->here[i], *there = &far;
                if (entry & (ROTATED | GHOST)) {
                    ROLLED for (int l = 0; l < LANES; l++) {
                        const int64_t place = steps[places[i][l] >> LANE_BITS][d];
                        from[l] = g->natural + 18 * (place >> LANE_BITS);
                    }
                    gather(&far, from, 1);
                } else {
                    there = &g->there[entry >> FLAG_BITS];
                }
                times(&half_turned, d % 2 ? there : here, &u);
                times_adjoint(&u, &half_turned, d % 2 ? here : there);
#endif
            }
            store_link(s, i, d, &u);
        }
}

/* From a field of the other precision, with `lanes` lanes, that has our sites at `places`. */
void convert(long sites, const other_real *from, long lanes, const int64_t (*places)[LANES],
             const matrix *turns, site *to)
{
    (void)turns;
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++)
        ROLLED for (int k = 0; k < RHS; k++) {
            quark q;
            ROLLED for (int l = 0; l < LANES; l++) {
                const int64_t place = places[i][l];
                const other_real *first = from + ((place >> LANE_BITS) * RHS + k) * 6 * lanes;
                EACH(c, 3) {
                    q.colour[c].re[l] = first[2 * c * lanes + (place & LANE_MASK)];
                    q.colour[c].im[l] = first[(2 * c + 1) * lanes + (place & LANE_MASK)];
                }
            }
#if HALF
            turn_quark(&q, plain(&turns[i]));
#endif
            store(&to[i].rhs[k], &q);
        }
}
