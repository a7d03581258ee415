/* A link in eleven reals, for links that stay in cache. It takes 43 multiplications and no division
   to apply, where the eight reals of rotations.h take 58 and 3.

   As in fast Givens rotations, A and C are divided by their q0, which leaves ones on the diagonal.
   B = [[a, b], [-b, a*]] then meets colours of unlike scales, and one last factor undoes both. */

enum { FIRST_TANGENTS = 0, LAST_TANGENTS = 3, DIAGONAL = 6, UPPER = 8, LOWER, SCALE, GIVENS_REALS };

/* Returns q0. */
INLINE vreal find_tangents(vreal *tangents, const vreal *u)
{
    const vreal s = quaternion_scale(u, 3), q0 = off_zero(s - 1), ratio = s / q0;
    EACH(n, 3) tangents[n] = ratio * u[n];
    return q0;
}

INLINE void givens_from_rotations(vreal *out, const vreal *link)
{
    vcomplex a, b;
    first_row(&a, &b, link + MIDDLE_FACTOR, 2);
    const vreal last = find_tangents(out + LAST_TANGENTS, link + LAST_FACTOR);
    out[SCALE] = last * find_tangents(out + FIRST_TANGENTS, link + FIRST_FACTOR);
    out[DIAGONAL] = a.re;
    out[DIAGONAL + 1] = a.im;
    out[UPPER] = b.re / last;
    out[LOWER] = -b.re * last;
}

INLINE void factors_of_givens(factors *f, const vreal *link)
{
    const vreal *first = link + FIRST_TANGENTS, *last = link + LAST_TANGENTS, scale = link[SCALE];
    f->alpha = complex_of(scale, scale * first[0]);
    f->beta = weighted(scale, complex_of(first[1], first[2]));
    f->a = complex_of(link[DIAGONAL], link[DIAGONAL + 1]);
    f->upper = link[UPPER];
    f->lower = link[LOWER];
    f->gamma = complex_of(constant(1).re, last[0]);
    f->delta = complex_of(last[1], last[2]);
}

/* A step of sum += weight U psi, as in `rotation_step`. The first has nothing to do. */
INLINE void givens_step(int step, quark *sum, const vreal *link, vreal weight, quark *psi)
{
    vcomplex *z = psi->colour, *to = sum->colour;
    if (step == 1) {
        turn(&z[0], &z[1], link + LAST_TANGENTS, 3);
    } else if (step == 2) {
        const vcomplex a = complex_of(link[DIAGONAL], link[DIAGONAL + 1]);
        const vcomplex lowest = plus_product(weighted(link[LOWER], z[1]), conjugate(a), z[2]);
        to[2] = plus(to[2], weighted(weight, lowest));
        z[1] = plus_product(weighted(link[UPPER], z[2]), a, z[1]);
    } else if (step == 3) {
        turn(&z[0], &z[1], link + FIRST_TANGENTS, 3);
        EACH(c, 2) to[c] = plus(to[c], weighted(weight * link[SCALE], z[c]));
    }
}
