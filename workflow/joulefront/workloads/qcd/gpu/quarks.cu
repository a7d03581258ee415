/* Kernels on quark fields [row][colour][site]. The rows of a block are its right-hand sides, which
   share each link through the cache. Every site has two rows of each of its eight links, as
   [direction][element][site]. A kernel with `partials` leaves its sums in [block][row]. */
#include "stencil.h"

INLINE void leave_sums(real value, double *partials)
{
    sum_rows(value, partials + (long)blockIdx.x * blockDim.y);
}

template <bool SURFACE>
INLINE quark hopped(const stencil &s, const point &p, const PAIR *links, const PAIR *x,
                    const PAIR *ghosts)
{
    quark sum = no_quark();
    EACH(d, 8) {
        const quark near = neighbour<SURFACE>(s, p, d, x, ghosts);
        quark psi;
        set_scaled(&psi, link_sign(s, p, d) * real(d & 1 ? -0.5 : 0.5), &near);
        matrix u;
        EACH(r, 2) EACH(c, 3) { /* read once, so they should not push quarks out of the cache */
            const PAIR z = __ldcs(links + (6 * d + 3 * r + c) * (long)s.sites + p.number / 2);
            u.e[r][c] = complex_of(z.x, z.y);
        }
        EACH(c, 3) u.e[2][c] = third_row(u.e[0], u.e[1], c);
        ELEMENTS(r, c) sum.colour[r] = plus_product(sum.colour[r], u.e[r][c], psi.colour[c]);
    }
    return sum;
}

/* out = D x, or with y, out += a D x + b y. On the listed `surface`, or on all other sites. */
template <bool SURFACE>
KERNEL __launch_bounds__(MOST_THREADS)
hop(int count, const int *surface, stencil s, const PAIR *restrict links, const PAIR *restrict x,
    const PAIR *restrict ghosts, PAIR *out, const double *a, const double *b, const PAIR *y,
    double *partials)
{
    real norm = 0;
    if (thread_site() < count) {
        const int i = SURFACE ? surface[thread_site()] : thread_site();
        const point p = locate(s, i);
        bool is_on_surface = false;
        EACH(d, 8) is_on_surface |= needs_ghost(s, p, d);
        if (SURFACE || !is_on_surface) {
            quark result = hopped<SURFACE>(s, p, links, x, ghosts);
            if (y) {
                const quark hop = result, other = load_quark(y, s.sites, i);
                result = load_quark(out, s.sites, i);
                add_scaled(&result, a[threadIdx.y], &hop);
                add_scaled(&result, b[threadIdx.y], &other);
            }
            store_quark(out, s.sites, i, result);
            norm = real_dot(result.colour, result.colour);
        }
    }
    leave_sums(norm, partials);
}

KERNEL dot(int sites, const PAIR *x, const PAIR *y, double *partials)
{
    const int i = thread_site();
    real sum = 0;
    if (i < sites) {
        const quark left = load_quark(x, sites, i), right = load_quark(y, sites, i);
        sum = real_dot(left.colour, right.colour);
    }
    leave_sums(sum, partials);
}

KERNEL axpy(int sites, const double *a, const PAIR *x, PAIR *y)
{
    const int i = thread_site();
    if (i >= sites) return;
    const quark term = load_quark(x, sites, i);
    quark sum = load_quark(y, sites, i);
    add_scaled(&sum, a[threadIdx.y], &term);
    store_quark(y, sites, i, sum);
}

/* Returns the new |p|^2. */
INLINE real advance_fields(int sites, PAIR *x, real alpha, PAIR *p, real beta, real zeta,
                           const quark &r)
{
    const int i = thread_site();
    quark new_x = load_quark(x, sites, i), new_p = load_quark(p, sites, i);
    advance_site(&new_x, alpha, &new_p, beta, zeta, &r);
    store_quark(x, sites, i, new_x);
    store_quark(p, sites, i, new_p);
    return real_dot(new_p.colour, new_p.colour);
}

KERNEL __launch_bounds__(MOST_THREADS)
advance(int sites, PAIR *x, const double *alpha, PAIR *p, const double *beta, const PAIR *r,
        double *partials)
{
    const int i = thread_site(), row = threadIdx.y;
    real norm = 0;
    if (i < sites)
        norm = advance_fields(sites, x, alpha[row], p, beta[row], 1, load_quark(r, sites, i));
    leave_sums(norm, partials);
}

struct shifted { PAIR *xs[MOST_SHIFTS], *ps[MOST_SHIFTS]; };

KERNEL advance_shifted(int sites, int shifts, shifted fields, const double *alpha,
                       const double *zeta, const double *beta, const PAIR *r)
{
    if (thread_site() >= sites) return;
    const quark residual = load_quark(r, sites, thread_site());
    for (int n = 0; n < shifts; n++)
        advance_fields(sites, fields.xs[n], alpha[n], fields.ps[n], beta[n], zeta[n], residual);
}

KERNEL convert(int sites, const OTHER_PAIR *x, PAIR *y)
{
    if (thread_site() >= sites) return;
    EACH(c, 3) {
        const long at = (3 * threadIdx.y + c) * (long)sites + thread_site();
        y[at] = {real(x[at].x), real(x[at].y)};
    }
}

KERNEL draw(int sites, const long *numbers, long stream, long seed, PAIR *y)
{
    const int i = thread_site();
    if (i >= sites) return;
    quark noise;
    EACH(c, 3) noise.colour[c] = gaussian(seed, stream, numbers[i], 3 * threadIdx.y + c);
    store_quark(y, sites, i, noise);
}

/* A row for each direction. `places` are those of our sites in the gauge field. */
KERNEL pack_links(int sites, const int *places, box b, const double2 *field, PAIR *links)
{
    const int i = thread_site(), d = threadIdx.y;
    if (i >= sites) return;
    matrix u;
    load_link(&u, field, b, d & 1 ? b.steps[d * b.places + places[i]] : places[i], d / 2);
    EACH(r, 2) EACH(c, 3) {
        const vcomplex z = d & 1 ? conjugate(u.e[c][r]) : u.e[r][c];
        links[(6 * d + 3 * r + c) * (long)sites + i] = {z.re, z.im};
    }
}

/* sums_mu(x) += weight sign_mu(x) here(x) there(x + mu)^dagger */
KERNEL add_outer(int sites, const int *places, box b, stencil s, double weight, const PAIR *here,
                 const PAIR *there, const PAIR *ghosts, double2 *restrict sums)
{
    const int i = thread_site();
    if (i >= sites) return;
    const point p = locate(s, i);
    const quark left = load_quark(here, sites, i);
    EACH(mu, 4) {
        const quark right = neighbour<true>(s, p, 2 * mu, there, ghosts);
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
