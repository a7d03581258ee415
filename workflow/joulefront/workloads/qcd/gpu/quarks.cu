/* The kernels on quark fields, but for the hop. The rows of a block are its right-hand sides. A
   kernel with `partials` leaves its sums in [block][row]. */
#include "stencil.h"

INLINE void leave_sums(real value, double *partials)
{
    sum_rows(value, partials + (long)blockIdx.x * blockDim.y);
}

KERNEL dot(int sites, const QUARK_WORD *x, const QUARK_WORD *y, double *partials)
{
    const int i = thread_site();
    real sum = 0;
    if (i < sites) {
        const quark left = load_quark(x, i), right = load_quark(y, i);
        sum = real_dot(left.colour, right.colour);
    }
    leave_sums(sum, partials);
}

KERNEL axpy(int sites, const double *a, const QUARK_WORD *x, QUARK_WORD *y)
{
    const int i = thread_site();
    if (i >= sites) return;
    const quark term = load_quark(x, i);
    quark sum = load_quark(y, i);
    add_scaled(&sum, a[threadIdx.y], &term);
    store_quark(y, i, sum);
}

/* Returns the new |p|^2. */
INLINE real advance_fields(SOLUTION_WORD *x, real alpha, QUARK_WORD *p, real beta, real zeta,
                           const quark &r)
{
    const int i = thread_site();
    quark new_x = load_quark(x, i), new_p = load_quark(p, i);
    advance_site(&new_x, alpha, &new_p, beta, zeta, &r);
    store_quark(x, i, new_x);
    store_quark(p, i, new_p);
    return real_dot(new_p.colour, new_p.colour);
}

KERNEL __launch_bounds__(MOST_THREADS)
advance(int sites, SOLUTION_WORD *x, const double *alpha, QUARK_WORD *p, const double *beta,
        const QUARK_WORD *r, double *partials)
{
    const int i = thread_site(), row = threadIdx.y;
    real norm = 0;
    if (i < sites)
        norm = advance_fields(x, alpha[row], p, beta[row], 1, load_quark(r, i));
    leave_sums(norm, partials);
}

struct shifted { SOLUTION_WORD *xs[MOST_SHIFTS]; QUARK_WORD *ps[MOST_SHIFTS]; };

KERNEL advance_shifted(int sites, int shifts, shifted fields, const double *alpha,
                       const double *zeta, const double *beta, const QUARK_WORD *r)
{
    if (thread_site() >= sites) return;
    const quark residual = load_quark(r, thread_site());
    for (int n = 0; n < shifts; n++)
        advance_fields(fields.xs[n], alpha[n], fields.ps[n], beta[n], zeta[n], residual);
}

KERNEL convert(int sites, const OTHER_WORD *x, QUARK_WORD *y)
{
    const int i = thread_site();
    if (i < sites) store_quark(y, i, load_quark(x, i));
}

/* Copies the sites at `places` to the message, bit for bit. */
KERNEL pack_faces(int count, const int *places, const QUARK_WORD *x, QUARK_WORD *message)
{
    const int i = thread_site();
    if (i < count) put(at_site(message, i), fetch(at_site(x, places[i])));
}

KERNEL draw(int sites, const long *numbers, long stream, long seed, QUARK_WORD *y)
{
    const int i = thread_site();
    if (i >= sites) return;
    quark noise;
    EACH(c, 3) noise.colour[c] = gaussian(seed, stream, numbers[i], 3 * threadIdx.y + c);
    store_quark(y, i, noise);
}

/* A row for each direction. `places` are those of our sites in the gauge field. */
KERNEL pack_links(int sites, const int *places, box b, const double2 *field, LINK_WORD *links)
{
    const int i = thread_site(), d = threadIdx.y;
    if (i >= sites) return;
    matrix u;
    load_link(&u, field, b, d & 1 ? b.steps[d * b.places + places[i]] : places[i], d / 2);
    const stored_link link = packed_link(u, d & 1);
    EACH(n, stored_link::WORDS) link_at(links, i, d)[n * WARP] = link.word[n];
}

/* sums_mu(x) += weight sign_mu(x) here(x) there(x + mu)^dagger */
KERNEL add_outer(int sites, const int *places, box b, stencil s, double weight,
                 const QUARK_WORD *here, const QUARK_WORD *there, const QUARK_WORD *ghosts,
                 double2 *restrict sums)
{
    const int i = thread_site();
    if (i >= sites) return;
    const point p = locate(s, i);
    const quark left = load_quark(here, i);
    EACH(mu, 4) {
        const quark right = unpacked(fetch(neighbour<true>(s, p, 2 * mu, there, ghosts)));
        matrix term;
        clear(&term);
        add_outer_product(&term, real(weight) * link_sign(s, p, 2 * mu), &left, &right);
        ELEMENTS(r, c) {
            double2 *sum = sums + link_element(b, places[i], mu, r, c);
            const double2 old = *sum;
            *sum = {old.x + term.e[r][c].re, old.y + term.e[r][c].im};
        }
    }
}
