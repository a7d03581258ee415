/* A link in eight reals, which multiplies a vector with no more work than two rows would.

   U = A B C, where A and C are in SU(2) on colours 0 and 1, and B on colours 1 and 2. Each factor
   is a unit quaternion q = [[q0 + i q1, q2 + i q3], [-q2 + i q3, q0 - i q1]], and B has q3 = 0.
   Stored is its stereographic image u = (q1, q2, q3) / (1 + q0), so q = 2 (1, u) / (1 + u^2) - 1.
   That loses no digits anywhere: near the pole u only grows large. */

enum { FIRST_FACTOR = 0, MIDDLE_FACTOR = 3, LAST_FACTOR = 5, ROTATION_REALS = 8 };

/* By far less than rounding, but so that its square is far above underflow. */
INLINE vreal off_zero(vreal v) { return v + sign_of(v) * (real)(sizeof(real) == 8 ? 1e-30 : 1e-9); }

INLINE vreal magnitude2(vcomplex z) { return z.re * z.re + z.im * z.im; }

/* Of the quaternion with the first row (a, b), of any length. `count` is 2 where b is real. */
INLINE void project_quaternion(vreal *u, int count, vcomplex a, vcomplex b)
{
    const vreal v[3] = {off_zero(a.im), b.re, b.im}, vv = v[0] * v[0] + magnitude2(b);
    const vreal size = sign_of(a.re) * a.re, length = root(a.re * a.re + vv);
    const vreal scale = 1 / (vv / (length + size) + (size + a.re)); /* 1 / (length + a.re) */
    EACH(n, count) u[n] = scale * v[n];
}

INLINE vreal quaternion_scale(const vreal *u, int count)
{
    vreal sum = 1 + u[0] * u[0] + u[1] * u[1];
    if (count == 3) sum += u[2] * u[2];
    return 2 / sum;
}

INLINE void first_row(vcomplex *a, vcomplex *b, const vreal *u, int count)
{
    const vreal s = quaternion_scale(u, count);
    *a = complex_of(s - 1, s * u[0]);
    *b = complex_of(s * u[1], count == 3 ? s * u[2] : constant(0).re);
}

/* Of a matrix in SU(3). Its last column fixes A and B, and then C = B^dagger A^dagger U. */
INLINE void factorise(vreal *out, const matrix *m)
{
    const vcomplex lower = complex_of(off_zero(m->e[1][2].re), -m->e[1][2].im);
    const vreal b = root(magnitude2(m->e[0][2]) + magnitude2(lower)), inverse = 1 / b;
    const vcomplex alpha = weighted(inverse, lower), beta = weighted(inverse, m->e[0][2]);
    vcomplex row[2];
    EACH(c, 2) row[c] = minus(product(conjugate(alpha), m->e[0][c]), product(beta, m->e[1][c]));
    project_quaternion(out + FIRST_FACTOR, 3, alpha, beta);
    project_quaternion(out + MIDDLE_FACTOR, 2, conjugate(m->e[2][2]),
                       complex_of(b, constant(0).re));
    project_quaternion(out + LAST_FACTOR, 3, row[0], row[1]);
}

/* Exactly, so that D stays antihermitian. */
INLINE void invert(vreal *link)
{
    EACH(n, 3) {
        const vreal first = link[FIRST_FACTOR + n];
        link[FIRST_FACTOR + n] = -link[LAST_FACTOR + n];
        link[LAST_FACTOR + n] = -first;
    }
    EACH(n, 2) link[MIDDLE_FACTOR + n] = -link[MIDDLE_FACTOR + n];
}

/* (x, y) = (1, u) (x, y) */
INLINE void turn(vcomplex *x, vcomplex *y, const vreal *u, int count)
{
    vcomplex a = {x->re - u[0] * x->im + u[1] * y->re, x->im + u[0] * x->re + u[1] * y->im};
    vcomplex b = {y->re + u[0] * y->im - u[1] * x->re, y->im - u[0] * y->re - u[1] * x->im};
    if (count == 3) {
        a = complex_of(a.re - u[2] * y->im, a.im + u[2] * y->re);
        b = complex_of(b.re - u[2] * x->im, b.im + u[2] * x->re);
    }
    *x = a;
    *y = b;
}

/* (x, y) = q (x, y), where s is the scale of q. */
INLINE void rotate(vcomplex *x, vcomplex *y, const vreal *u, int count, vreal s)
{
    vcomplex a = *x, b = *y;
    turn(&a, &b, u, count);
    *x = minus(weighted(s, a), *x);
    *y = minus(weighted(s, b), *y);
}

enum { LINK_STEPS = 4 };

/* A step of `add_rotated`: the slow divisions, then C, B and A. Each step waits for the one before,
   so a CPU keeps its units busy only if it takes the steps of two links in turns. */
INLINE void rotation_step(int step, quark *sum, const vreal *link, vreal weight, quark *psi,
                          vreal *scales)
{
    vcomplex *z = psi->colour, *to = sum->colour;
    if (step == 0) {
        scales[0] = quaternion_scale(link + LAST_FACTOR, 3);
        scales[1] = quaternion_scale(link + MIDDLE_FACTOR, 2);
        scales[2] = quaternion_scale(link + FIRST_FACTOR, 3);
    } else if (step == 1) {
        rotate(&z[0], &z[1], link + LAST_FACTOR, 3, scales[0]);
    } else if (step == 2) {
        rotate(&z[1], &z[2], link + MIDDLE_FACTOR, 2, scales[1]);
        to[2] = plus(to[2], weighted(weight, z[2]));
    } else {
        rotate(&z[0], &z[1], link + FIRST_FACTOR, 3, scales[2]);
        EACH(c, 2) to[c] = plus(to[c], weighted(weight, z[c]));
    }
}

/* sum += weight U psi. Overwrites psi. */
INLINE void add_rotated(quark *sum, const vreal *link, vreal weight, quark *psi)
{
    vreal scales[3];
    EACH(step, LINK_STEPS) rotation_step(step, sum, link, weight, psi, scales);
}

/* The first rows of A and C, and B = [[a, upper], [lower, a*]]. */
typedef struct { vcomplex alpha, beta, a; vreal upper, lower; vcomplex gamma, delta; } factors;

INLINE void factors_of_rotations(factors *f, const vreal *link)
{
    vcomplex b;
    first_row(&f->alpha, &f->beta, link + FIRST_FACTOR, 3);
    first_row(&f->a, &b, link + MIDDLE_FACTOR, 2);
    first_row(&f->gamma, &f->delta, link + LAST_FACTOR, 3);
    f->upper = b.re;
    f->lower = -b.re;
}

/* sums += [[a, b], [-b*, a*]] (x, y) */
INLINE void add_su2_times(vcomplex *sums, vcomplex a, vcomplex b, vcomplex x, vcomplex y)
{
    sums[0] = plus_product(plus_product(sums[0], a, x), b, y);
    sums[1] = plus_product(plus_product(sums[1], complex_of(-b.re, b.im), x), conjugate(a), y);
}

/* sum += weight A B C psi */
INLINE void add_by_factors(quark *sum, const factors *f, vreal weight, const quark *psi)
{
    const vcomplex *z = psi->colour, minus_delta = complex_of(-f->delta.re, f->delta.im);
    const vcomplex top = plus_product(product(f->gamma, z[0]), f->delta, z[1]);
    const vcomplex turned = plus_product(product(minus_delta, z[0]), conjugate(f->gamma), z[1]);
    const vcomplex middle = plus_product(weighted(f->upper, z[2]), f->a, turned);
    const vcomplex bottom = plus_product(weighted(f->lower, turned), conjugate(f->a), z[2]);
    add_su2_times(sum->colour, f->alpha, f->beta, weighted(weight, top), weighted(weight, middle));
    sum->colour[2] = plus(sum->colour[2], weighted(weight, bottom));
}

/* m = weight A B C. As a matrix it is less work for each of several right-hand sides. */
INLINE void multiply_out(matrix *m, const factors *f, vreal weight)
{
    const vcomplex alpha = weighted(weight, f->alpha), beta = weighted(weight, f->beta);
    const vcomplex rows[2][2] = {{alpha, beta}, {complex_of(-beta.re, beta.im), conjugate(alpha)}};
    const vcomplex below[2] = {complex_of(-f->delta.re, f->delta.im), conjugate(f->gamma)};
    EACH(r, 2) {
        const vcomplex left = rows[r][0], middle = product(rows[r][1], f->a);
        m->e[r][0] = plus_product(product(left, f->gamma), middle, below[0]);
        m->e[r][1] = plus_product(product(left, f->delta), middle, below[1]);
        m->e[r][2] = weighted(f->upper, rows[r][1]);
    }
    EACH(c, 2) m->e[2][c] = weighted(weight * f->lower, below[c]);
    m->e[2][2] = weighted(weight, conjugate(f->a));
}
