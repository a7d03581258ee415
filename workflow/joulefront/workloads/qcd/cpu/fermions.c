/* The quark kernels that only a trajectory needs. They take one right-hand side. */
#define RHS 1
#include "stencil.h"

/* For each shift: x += alpha p, then p = zeta r + beta p. Every thread calls it, from tape.c. */
void advance_shifted(long sites, long shifts, quark *const *x, const double *alpha, quark *const *p,
                     const double *zeta, const double *beta, const quark *r)
{
    enum { PIECE = 8192 / sizeof(quark) }; /* of r, which stays in cache for all shifts */
#pragma omp for schedule(static) nowait
    for (long first = 0; first < sites; first += PIECE) {
        const long end = first + PIECE < sites ? first + PIECE : sites;
        for (long n = 0; n < shifts; n++) {
            const real a = alpha[n], b = beta[n], z = zeta[n];
            const long next = (n + 1) % shifts, jump = next ? 0 : PIECE;
            for (long i = first; i < end; i++) {
                prefetch(&x[next][i + jump]);
                prefetch(&p[next][i + jump]);
                advance_site(&x[n][i], a, &p[n][i], b, z, &r[i]);
            }
        }
    }
}

/* sums_mu(x) += weight sign_mu(x) here(x) there(x + mu)^dagger */
void add_outer(long sites, const stencil *s, double weight, const quark *here, const site *there,
               const site *ghosts, matrix (*sums)[4])
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++)
        ROLLED for (int d = 0; d < 8; d += 2) {
            const uint32_t entry = s->neighbours[i][d];
            const vreal signed_weight = (real)(2 * weight) * s->weights[d][entry & SIGN_BITS];
            quark psi;
            fetch_quark(&psi, neighbour(entry, there, ghosts)->rhs, entry, &s->lane_orders[d]);
            add_outer_product(&sums[i][d / 2], signed_weight, &here[i], &psi);
        }
}

/* Moves the sums into a field of links, at `places`, and leaves zeros. */
void take_outer(long sites, vreal (*sums)[4 * 18], double *links, long lanes,
                const int64_t (*places)[LANES])
{
#pragma omp parallel for schedule(static)
    for (long i = 0; i < sites; i++) {
        ROLLED for (int l = 0; l < LANES; l++) {
            double *to = links + link_offset(places[i][l], 0, lanes);
            ROLLED for (int v = 0; v < 4 * 18; v++) to[v * lanes] = sums[i][v][l];
        }
        ROLLED for (int v = 0; v < 4 * 18; v++) sums[i][v] = constant(0).re;
    }
}
