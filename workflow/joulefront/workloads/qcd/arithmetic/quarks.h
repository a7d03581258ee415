/* The arithmetic of quark fields. */

INLINE quark no_quark(void)
{
    quark zero;
    EACH(c, 3) zero.colour[c] = constant(0);
    return zero;
}

/* y = a x */
INLINE void set_scaled(quark *y, real a, const quark *x)
{
    EACH(c, 3) y->colour[c] = scaled(a, x->colour[c]);
}

/* y += a x */
INLINE void add_scaled(quark *y, real a, const quark *x)
{
    EACH(c, 3) y->colour[c] = plus(y->colour[c], scaled(a, x->colour[c]));
}

/* x += alpha p, then p = zeta r + beta p */
INLINE void advance_site(quark *x, real alpha, quark *p, real beta, real zeta, const quark *r)
{
    EACH(c, 3) {
        const vcomplex old = p->colour[c];
        p->colour[c] = plus(scaled(zeta, r->colour[c]), scaled(beta, old));
        x->colour[c] = plus(x->colour[c], scaled(alpha, old));
    }
}

/* sum += u psi */
INLINE void add_link_times(quark *sum, const matrix *u, const quark *psi)
{
    EACH(c, 3) EACH(r, 3) sum->colour[r] = plus_product(sum->colour[r], u->e[r][c], psi->colour[c]);
}

/* sum += weight x y^dagger */
INLINE void add_outer_product(matrix *sum, vreal weight, const quark *x, const quark *y)
{
    EACH(r, 3) {
        const vcomplex left = complex_of(weight * x->colour[r].re, weight * x->colour[r].im);
        EACH(c, 3) sum->e[r][c] = plus_product(sum->e[r][c], left, conjugate(y->colour[c]));
    }
}
