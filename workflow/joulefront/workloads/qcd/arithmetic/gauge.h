/* Loops, forces and stout smearing, for one link. Comes after matrices.h. A back end defines:
     field                                 a handle of four matrices a site
     place                                 a site
     place step(field, place, direction)   direction 2 mu is forward, and 2 mu + 1 backward
     fetch(matrix *room, field, place, mu) points to that link, copied to `room` if need be

   The gradient G of an action has dS = Re tr(G^dagger dU). Momenta P are traceless and
   antihermitian, with H = |P|^2 + S, dU/dt = P U and dP/dt = TA(U G^dagger) / 2. */

#define ACROSS(n, mu) ROLLED for (int n = 0; n < 8; n++) if (n / 2 != (mu))

/* The three links of the detour round the one from p in direction `along`. */
typedef struct { factor side[3]; matrix room[3]; } detour;

INLINE void walk_round(detour *path, field u, place p, int along, int across)
{
    EACH(n, 3) {
        const int direction = n == 0 ? across : n == 1 ? along : across ^ 1;
        const int backward = direction & 1;
        const place next = step(u, p, direction);
        const matrix *link = fetch(&path->room[n], u, backward ? next : p, direction >> 1);
        path->side[n] = oriented(link, backward);
        p = next;
    }
}

OUTLINE void staple(matrix *out, int adds, field u, place p, int along, int across)
{
    detour path;
    matrix two;
    walk_round(&path, u, p, along, across);
    multiply(&two, 0, path.side[0], path.side[1]);
    multiply(out, adds, plain(&two), path.side[2]);
}

OUTLINE void six_staples(matrix *sum, field u, place p, int mu)
{
    clear(sum);
    ACROSS(n, mu) staple(sum, 1, u, p, 2 * mu, n);
}

/* Adds the three products in which one side of the path gives way to that of `other`. */
INLINE void add_with_each_side_changed(matrix *sum, const detour *path, const detour *other)
{
    matrix two;
    multiply(&two, 0, other->side[0], path->side[1]);
    multiply(&two, 1, path->side[0], other->side[1]);
    multiply(sum, 1, plain(&two), path->side[2]);
    multiply(&two, 0, path->side[0], path->side[1]);
    multiply(sum, 1, plain(&two), other->side[2]);
}

/* The 18 staples of rectangles, and `weight` times the six of plaquettes. A rectangle is a
   plaquette with one side pushed outwards. */
INLINE void improved_staples(matrix *sum, real weight, field u, place p, int mu)
{
    clear(sum);
    ACROSS(n, mu) {
        detour path, pushed;
        const place out = step(u, p, n), far = step(u, out, 2 * mu);
        walk_round(&path, u, p, 2 * mu, n);
        staple(&pushed.room[0], 0, u, p, n, 2 * mu + 1);
        staple(&pushed.room[1], 0, u, out, 2 * mu, n);
        staple(&pushed.room[2], 0, u, far, n ^ 1, 2 * mu);
        add_multiple(&pushed.room[1], weight, path.side[1].m);
        EACH(side, 3) pushed.side[side] = plain(&pushed.room[side]);
        add_with_each_side_changed(sum, &path, &pushed);
    }
}

/* momentum += a TA(U G^dagger) / 2 */
INLINE void kick_link(matrix *momentum, real a, const matrix *link, const matrix *gradient)
{
    matrix force;
    times_adjoint(&force, link, gradient);
    project(&force, a / 2);
    add_multiple(momentum, 1, &force);
}

/* For S = -(plaquettes Re tr P + rectangles Re tr R), summed over all loops. */
INLINE void kick_by_loops(matrix *momentum, real plaquettes, real rectangles, field u, place p,
                          int mu)
{
    matrix staples, room;
    if (rectangles != 0)
        improved_staples(&staples, plaquettes / rectangles, u, p, mu);
    else
        six_staples(&staples, u, p, mu);
    const real weight = rectangles != 0 ? rectangles : plaquettes;
    kick_link(momentum, -weight, fetch(&room, u, p, mu), &staples);
}

/* link = exp(a momentum) link */
INLINE void drift_link(matrix *link, real a, const matrix *momentum)
{
    generator g;
    matrix turn, old;
    ELEMENTS(r, c) g.x.e[r][c] = scaled(a, momentum->e[r][c]), old.e[r][c] = link->e[r][c];
    exponential(&turn, &g);
    times(link, &turn, &old);
}

enum { SPACE_PLAQUETTES, TIME_PLAQUETTES, RECTANGLES, LINK_TRACES, KINDS_OF_LOOP };

/* Adds Re tr of the link, and of the loops that it starts. */
INLINE void add_loops(vreal *sums, field u, place p, int mu)
{
    matrix room, rest, two;
    const matrix *link = fetch(&room, u, p, mu);
    sums[LINK_TRACES] += trace(link).re;
    ROLLED for (int nu = 0; nu < 4; nu++) {
        if (nu == mu) continue;
        if (nu < mu) {
            staple(&rest, 0, u, p, 2 * mu, 2 * nu);
            sums[mu == 3 ? TIME_PLAQUETTES : SPACE_PLAQUETTES] += overlap(link, &rest);
        }
        detour path;
        walk_round(&path, u, p, 2 * mu, 2 * nu);
        staple(&rest, 0, u, step(u, p, 2 * nu), 2 * mu, 2 * nu);
        multiply(&two, 0, path.side[0], plain(&rest));
        multiply(&rest, 0, plain(&two), path.side[2]);
        sums[RECTANGLES] += overlap(link, &rest);
    }
}

/* x = rho TA(C U^dagger), where C is the sum of the staples: (1) and (2) of hep-lat/0311018. */
INLINE void stout_exponent(matrix *x, real rho, const matrix *link, const matrix *staples)
{
    times_adjoint(x, staples, link);
    project(x, rho);
}

INLINE void stout_link(matrix *smeared, real rho, const matrix *link, const matrix *staples)
{
    generator g;
    matrix turn;
    stout_exponent(&g.x, rho, link, staples);
    exponential(&turn, &g);
    times(smeared, &turn, link);
}

/* The chain rule through a stout step, (75) of hep-lat/0311018, needs exp x and its slope. */
typedef struct { matrix turn, lambda; } stout_slope;

INLINE void find_stout_slope(stout_slope *s, const matrix *gradient, real rho, const matrix *link,
                             const matrix *staples)
{
    generator g;
    matrix m;
    stout_exponent(&g.x, rho, link, staples);
    times_adjoint(&m, link, gradient);
    exponential_and_slope(&s->turn, &s->lambda, &g, &m);
    project(&s->lambda, rho);
}

/* It has two passes. The first takes the gradient by the smeared link through U and exp x, and
   leaves that by C in `by_staples`. */
INLINE void unsmear_locally(matrix *gradient, matrix *by_staples, stout_slope *s,
                            const matrix *link, const matrix *staples)
{
    matrix old;
    ELEMENTS(r, c) old.e[r][c] = gradient->e[r][c];
    multiply(gradient, 0, oriented(&s->turn, 1), plain(&old));
    add_times(gradient, &s->lambda, staples);
    project(&s->lambda, -1);
    times(by_staples, &s->lambda, link);
}

/* The second adds what the link does as a part of its neighbours' staples. */
INLINE void unsmear_staples(matrix *gradient, field by_staples, field u, place p, int mu)
{
    ACROSS(n, mu) {
        detour path, other;
        walk_round(&path, u, p, 2 * mu, n);
        walk_round(&other, by_staples, p, 2 * mu, n);
        add_with_each_side_changed(gradient, &path, &other);
    }
}
