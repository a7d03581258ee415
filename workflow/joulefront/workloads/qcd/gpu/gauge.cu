/* Kernels on fields of links. A thread has one link of the block's `own` sites. */
#include "sites.h"

struct field { const double2 *links; box b; };
typedef int place;

INLINE place step(field u, place p, int direction) { return u.b.steps[direction * u.b.places + p]; }

INLINE const matrix *fetch(matrix *room, field u, place p, int mu)
{
    load_link(room, u.links, u.b, p, mu);
    return room;
}

#include "../arithmetic/gauge.h"

struct own_link {
    box b;
    place p;
    int mu;

    INLINE matrix of(const double2 *links) const
    {
        matrix m;
        load_link(&m, links, b, p, mu);
        return m;
    }

    INLINE void store(double2 *links, const matrix &m) const
    {
        ELEMENTS(r, c) links[link_element(b, p, mu, r, c)] = {m.e[r][c].re, m.e[r][c].im};
    }
};

#define SITES int sites, const int *own, box b
#define OWN_LINK(l)                                                                                \
    if (thread_site() >= sites) return;                                                            \
    const own_link l = {b, own[thread_site()], int(threadIdx.y)}

KERNEL __launch_bounds__(MOST_THREADS) reunitarise(SITES, double2 *u)
{
    OWN_LINK(l);
    matrix link = l.of(u);
    reunitarise_link(&link);
    l.store(u, link);
}

KERNEL __launch_bounds__(MOST_THREADS)
draw_momenta(SITES, double2 *p, const long *numbers, long stream, long seed)
{
    OWN_LINK(l);
    matrix m;
    ELEMENTS(r, c) m.e[r][c] = gaussian(seed, stream, numbers[thread_site()], 9 * l.mu + 3 * r + c);
    project(&m, 1);
    l.store(p, m);
}

/* Leaves partials[block][mu]. */
KERNEL __launch_bounds__(MOST_THREADS, 1) norm2(SITES, const double2 *p, double *partials)
{
    matrix m;
    clear(&m);
    if (thread_site() < sites) load_link(&m, p, b, own[thread_site()], threadIdx.y);
    sum_rows(overlap(&m, &m), partials + 4L * blockIdx.x);
}

/* Leaves partials[block][kind][mu]. */
KERNEL __launch_bounds__(MOST_THREADS) loops(SITES, const double2 *u, double *partials)
{
    real traces[KINDS_OF_LOOP] = {0};
    if (thread_site() < sites) add_loops(traces, {u, b}, own[thread_site()], threadIdx.y);
    EACH(kind, KINDS_OF_LOOP) {
        sum_rows(traces[kind], partials + 4L * (KINDS_OF_LOOP * blockIdx.x + kind));
        __syncthreads();
    }
}

KERNEL __launch_bounds__(MOST_THREADS) drift(SITES, double2 *u, double a, const double2 *p)
{
    OWN_LINK(l);
    const matrix momentum = l.of(p);
    matrix link = l.of(u);
    drift_link(&link, a, &momentum);
    l.store(u, link);
}

KERNEL __launch_bounds__(MOST_THREADS)
kick(SITES, double2 *p, double a, const double2 *u, const double2 *gradient)
{
    OWN_LINK(l);
    const matrix link = l.of(u), slope = l.of(gradient);
    matrix momentum = l.of(p);
    kick_link(&momentum, a, &link, &slope);
    l.store(p, momentum);
}

/* sum += weight times the product of the links along a path of `length` directions, of three bits
   each. Few matrices are alive at once, so all stay in registers: the shorter sums of
   arithmetic/gauge.h would spill. The `swapped` link comes from the `other` field. */
INLINE void add_path(matrix *sum, real weight, field u, place p, unsigned path, int length,
                     const double2 *other = 0, int swapped = -1)
{
    matrix line;
    ROLLED for (int n = 0; n < length; n++, path >>= 3) {
        const int d = path & 7, backward = d & 1;
        const place next = step(u, p, d);
        const double2 *links = n == swapped ? other : u.links;
        matrix link;
        ELEMENTS(r, c) {
            const int row = backward ? c : r, column = backward ? r : c;
            const double2 z = links[link_element(u.b, backward ? next : p, d / 2, row, column)];
            link.e[r][c] = complex_of(z.x, backward ? -z.y : z.y);
        }
        if (n == 0) {
            line = link;
        } else {
            const matrix before = line;
            times(&line, &before, &link);
        }
        p = next;
    }
    add_multiple(sum, weight, &line);
}

INLINE unsigned path_of(int a, int b, int c, int d = 0, int e = 0)
{
    return a | b << 3 | c << 6 | d << 9 | e << 12;
}

/* The weighted staples of 6 plaquettes and 18 rectangles. */
INLINE matrix staples_of(own_link l, const double2 *u, real plaquettes, real rectangles)
{
    const int m = 2 * l.mu;
    matrix staples;
    clear(&staples);
    ACROSS(n, l.mu) ROLLED for (int shape = 0; shape < (rectangles != 0 ? 4 : 1); shape++) {
        const unsigned path = shape == 0   ? path_of(n, m, n ^ 1)
                              : shape == 1 ? path_of(n, n, m, n ^ 1, n ^ 1)
                              : shape == 2 ? path_of(n, m, m, n ^ 1, m ^ 1)
                                           : path_of(m ^ 1, n, m, m, n ^ 1);
        add_path(&staples, shape ? rectangles : plaquettes, {u, l.b}, l.p, path, shape ? 5 : 3);
    }
    return staples;
}

KERNEL __launch_bounds__(MOST_THREADS)
gauge_kick(SITES, double2 *p, double plaquettes, double rectangles, const double2 *restrict u)
{
    OWN_LINK(l);
    const matrix staples = staples_of(l, u, plaquettes, rectangles), link = l.of(u);
    matrix momentum = l.of(p);
    kick_link(&momentum, -1, &link, &staples);
    l.store(p, momentum);
}

KERNEL __launch_bounds__(MOST_THREADS)
stout(SITES, double2 *smeared, double rho, const double2 *restrict u)
{
    OWN_LINK(l);
    const matrix staples = staples_of(l, u, 1, 0), link = l.of(u);
    matrix result;
    stout_link(&result, rho, &link, &staples);
    l.store(smeared, result);
}

KERNEL __launch_bounds__(MOST_THREADS)
unsmear_first(SITES, double2 *gradient, double2 *by_staples, double rho, const double2 *u)
{
    OWN_LINK(l);
    matrix staples = staples_of(l, u, 1, 0), link = l.of(u), result = l.of(gradient), by_sum;
    l.store(by_staples, staples);
    stout_slope slope;
    find_stout_slope(&slope, &result, rho, &link, &staples);
    asm volatile("" ::: "memory"); /* read these three again: there are no registers to keep them */
    staples = l.of(by_staples), link = l.of(u), result = l.of(gradient);
    unsmear_locally(&result, &by_sum, &slope, &link, &staples);
    l.store(gradient, result);
    l.store(by_staples, by_sum);
}

/* As `unsmear_staples`: each side of each staple in turn gives way to that of `by_staples`. */
KERNEL __launch_bounds__(MOST_THREADS)
unsmear_second(SITES, double2 *gradient, const double2 *by_staples, const double2 *restrict u)
{
    OWN_LINK(l);
    matrix slope = l.of(gradient);
    ACROSS(n, l.mu) ROLLED for (int side = 0; side < 3; side++)
        add_path(&slope, 1, {u, b}, l.p, path_of(n, 2 * l.mu, n ^ 1), 3, by_staples, side);
    l.store(gradient, slope);
}
