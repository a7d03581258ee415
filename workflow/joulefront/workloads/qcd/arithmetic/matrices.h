/* Products and exponentials of 3x3 matrices. A result must not be one of the operands. */

/* A matrix where it lies, or its adjoint. Copies would take as long as the products. */
typedef struct { const matrix *m; int adjoint; } factor;

INLINE factor oriented(const matrix *m, int adjoint)
{
    const factor f = {m, adjoint};
    return f;
}

INLINE factor plain(const matrix *m) { return oriented(m, 0); }

INLINE vcomplex element(factor f, int r, int c)
{
    return f.adjoint ? conjugate(f.m->e[c][r]) : f.m->e[r][c];
}

INLINE void multiply_as_given(matrix *__restrict__ out, int adds, factor a, factor b)
{
    vcomplex right[3][3];
    ELEMENTS(r, c) right[r][c] = element(b, r, c);
    EACH(r, 3) {
        vcomplex row[3] = {constant(0), constant(0), constant(0)};
        if (adds) EACH(c, 3) row[c] = complex_of(out->e[r][c].re, out->e[r][c].im);
        EACH(k, 3) EACH(c, 3) row[c] = plus_product(row[c], element(a, r, k), right[k][c]);
        EACH(c, 3) out->e[r][c] = row[c];
    }
}

/* out = a b, or if it `adds`, out += a b. */
OUTLINE void multiply(matrix *out, int adds, factor a, factor b)
{
    EACH(left, 2) EACH(right, 2)
        if (a.adjoint == left && b.adjoint == right)
            multiply_as_given(out, adds, oriented(a.m, left), oriented(b.m, right));
}

INLINE void times(matrix *out, const matrix *a, const matrix *b)
{
    multiply(out, 0, plain(a), plain(b));
}

INLINE void add_times(matrix *sum, const matrix *a, const matrix *b)
{
    multiply(sum, 1, plain(a), plain(b));
}

INLINE void times_adjoint(matrix *out, const matrix *a, const matrix *b)
{
    multiply(out, 0, plain(a), oriented(b, 1));
}

OUTLINE void clear(matrix *m) { ELEMENTS(r, c) m->e[r][c] = constant(0); }

/* sum += a m */
OUTLINE void add_multiple(matrix *sum, real a, const matrix *m)
{
    ELEMENTS(r, c) sum->e[r][c] = plus(sum->e[r][c], scaled(a, m->e[r][c]));
}

OUTLINE void add_complex_multiple(matrix *sum, const vcomplex *a, const matrix *m)
{
    ELEMENTS(r, c) sum->e[r][c] = plus_product(sum->e[r][c], *a, m->e[r][c]);
}

INLINE vcomplex trace(const matrix *m) { return plus(plus(m->e[0][0], m->e[1][1]), m->e[2][2]); }

OUTLINE void trace_of_product(vcomplex *out, const matrix *a, const matrix *b)
{
    vcomplex sum = constant(0);
    ELEMENTS(r, c) sum = plus_product(sum, a->e[r][c], b->e[c][r]);
    *out = sum;
}

/* Re tr(a^dagger b) */
INLINE vreal overlap(const matrix *a, const matrix *b)
{
    return real_dot(a->e[0], b->e[0]) + real_dot(a->e[1], b->e[1]) + real_dot(a->e[2], b->e[2]);
}

/* m = a TA(m), where TA takes the traceless antihermitian part. */
OUTLINE void project(matrix *m, real a)
{
    const vreal mean = trace(m).im * (real)(1.0 / 3);
    EACH(r, 3) {
        const int c = (r + 1) % 3;
        const vcomplex z = scaled(a / 2, minus(m->e[r][c], conjugate(m->e[c][r])));
        m->e[r][c] = z;
        m->e[c][r] = complex_of(-z.re, z.im);
        m->e[r][r] = complex_of(constant(0).re, a * (m->e[r][r].im - mean));
    }
}

/* A traceless antihermitian x has x^3 = s x + i d, with s and d real. So each power series of x is
   f[0] + f[1] x + f[2] x^2. */
typedef struct { matrix x, square; vreal s, d; } generator;
typedef struct { vcomplex f[3]; } quadratic;

enum { TAYLOR_TERMS = 30 }; /* reaches rounding for eigenvalues up to 3.5 */

INLINE void find_invariants(generator *g)
{
    vcomplex cube;
    times(&g->square, &g->x, &g->x);
    trace_of_product(&cube, &g->square, &g->x);
    g->s = trace(&g->square).re * (real)0.5;
    g->d = cube.im * (real)(1.0 / 3);
}

/* q = a x q */
INLINE void raise_degree(quadratic *q, real a, const generator *g)
{
    const vcomplex top = scaled(a, q->f[2]), bottom = scaled(a, q->f[0]);
    q->f[2] = scaled(a, q->f[1]);
    q->f[1] = complex_of(bottom.re + g->s * top.re, bottom.im + g->s * top.im);
    q->f[0] = complex_of(-g->d * top.im, g->d * top.re);
}

INLINE void evaluate(matrix *out, const quadratic *q, const generator *g)
{
    clear(out);
    EACH(c, 3) out->e[c][c] = q->f[0];
    add_complex_multiple(out, &q->f[1], &g->x);
    add_complex_multiple(out, &q->f[2], &g->square);
}

/* By Horner's rule. */
OUTLINE void exponential(matrix *out, generator *g)
{
    quadratic q = {{constant(1), constant(0), constant(0)}};
    find_invariants(g);
    ROLLED for (int n = TAYLOR_TERMS; n > 0; n--) {
        raise_degree(&q, (real)1 / n, g);
        q.f[0].re += 1;
    }
    evaluate(out, &q, g);
}

/* out = exp x, and the `slope` for which tr(m d exp x) = tr(slope dx). It is (69) to (74) of
   hep-lat/0311018, with derivatives of the series in place of the closed forms and their poles. */
INLINE void exponential_and_slope(matrix *out, matrix *slope, generator *g, const matrix *m)
{
    quadratic q = {{constant(1), constant(0), constant(0)}};
    quadratic by_s = {{constant(0), constant(0), constant(0)}}, by_det = by_s;
    find_invariants(g);
    ROLLED for (int n = TAYLOR_TERMS; n > 0; n--) {
        const real a = (real)1 / n;
        raise_degree(&by_s, a, g);
        raise_degree(&by_det, a, g);
        by_s.f[1] = plus(by_s.f[1], scaled(a, q.f[2]));
        by_det.f[0] = plus(by_det.f[0], scaled(a, q.f[2]));
        raise_degree(&q, a, g);
        q.f[0].re += 1;
    }
    evaluate(out, &q, g);

    vcomplex traces[3] = {trace(m)};
    trace_of_product(&traces[1], m, &g->x);
    trace_of_product(&traces[2], m, &g->square);
    quadratic chain = {{constant(0), constant(0), constant(0)}}; /* ds = tr x dx, and so on */
    EACH(j, 3) {
        chain.f[1] = plus_product(chain.f[1], by_s.f[j], traces[j]);
        chain.f[2] = plus_product(chain.f[2], by_det.f[j], traces[j]);
    }
    matrix both_orders;
    times(&both_orders, m, &g->x);
    add_times(&both_orders, &g->x, m);
    evaluate(slope, &chain, g);
    add_complex_multiple(slope, &q.f[1], m);
    add_complex_multiple(slope, &q.f[2], &both_orders);
}
