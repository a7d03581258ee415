/* A link in eleven 16-bit numbers: the three quaternions of rotations.h as they are. It is half as
   large again as the link of half.h, but takes 52 multiplications and no division to apply, where
   that takes 71 and 3. A CPU needs this form: with the other, its arithmetic is slower than its
   memory. This header comes after half.h.

   A backward hop applies the adjoint of the same words, so D stays exactly antihermitian. */

enum { ALPHA, BETA, DIAGONAL_WORD, UPPER_WORD, GAMMA, DELTA, QUATERNION_WORDS };

typedef struct { vword word[QUATERNION_WORDS]; } quaternion_link;

/* What a word gives for 1. */
#define WORD_ONE ((real)HALF_RANGE * (real)WORD_UNIT)

INLINE vword word_of_complex(vcomplex z)
{
    return word_of((real)HALF_RANGE * z.re, (real)HALF_RANGE * z.im);
}

/* From the result of `factorise`. */
INLINE void pack_quaternions(quaternion_link *out, const vreal *rotations)
{
    factors f;
    factors_of_rotations(&f, rotations);
    out->word[ALPHA] = word_of_complex(f.alpha);
    out->word[BETA] = word_of_complex(f.beta);
    out->word[DIAGONAL_WORD] = word_of_complex(f.a);
    out->word[UPPER_WORD] = word_of_complex(complex_of(constant(0).re, f.upper));
    out->word[GAMMA] = word_of_complex(f.gamma);
    out->word[DELTA] = word_of_complex(f.delta);
}

INLINE vcomplex diagonal_of(vword word, int adjoint)
{
    return complex_of(first_of(word), adjoint ? -second_of(word) : second_of(word));
}

INLINE vcomplex off_diagonal_of(vword word, int adjoint)
{
    const vcomplex z = complex_of(first_of(word), second_of(word));
    return adjoint ? complex_of(-z.re, -z.im) : z;
}

/* The factors of the link or of its adjoint, each WORD_ONE times too large. */
INLINE void unscaled_factors(factors *f, const quaternion_link *u, int adjoint)
{
    f->alpha = diagonal_of(u->word[adjoint ? GAMMA : ALPHA], adjoint);
    f->beta = off_diagonal_of(u->word[adjoint ? DELTA : BETA], adjoint);
    f->a = diagonal_of(u->word[DIAGONAL_WORD], adjoint);
    f->upper = off_diagonal_of(u->word[UPPER_WORD], adjoint).im;
    f->lower = -f->upper;
    f->gamma = diagonal_of(u->word[adjoint ? ALPHA : GAMMA], adjoint);
    f->delta = off_diagonal_of(u->word[adjoint ? BETA : DELTA], adjoint);
}

/* For `multiply_out`. */
INLINE void factors_of_quaternions(factors *f, const quaternion_link *u, int adjoint)
{
    unscaled_factors(f, u, adjoint);
    vcomplex *const parts[] = {&f->alpha, &f->beta, &f->a, &f->gamma, &f->delta};
    EACH(n, 5) *parts[n] = scaled(1 / WORD_ONE, *parts[n]);
    f->upper *= 1 / WORD_ONE;
    f->lower = -f->upper;
}

/* A step of sum += weight U psi, as in `rotation_step`, but for the scale of the sum, which
   `finish_quaternion_sum` puts right. Quarks below 1e-19 underflow, as their squares do. */
INLINE void quaternion_step(int step, quark *sum, const quaternion_link *u, int adjoint,
                            vreal weight, const half_quark *psi, quark *work)
{
    vcomplex *z = work->colour, *to = sum->colour;
    factors f;
    unscaled_factors(&f, u, adjoint);
    if (step == 1) {
        unpack_unscaled(work, psi);
        weight *= psi->size;
        const vcomplex top = plus_product(product(f.gamma, z[0]), f.delta, z[1]);
        const vcomplex below = product(complex_of(-f.delta.re, f.delta.im), z[0]);
        z[1] = weighted(weight * (1 / WORD_ONE), plus_product(below, conjugate(f.gamma), z[1]));
        z[0] = weighted(weight, top);
        z[2] = weighted(weight, z[2]);
    } else if (step == 2) {
        to[2] = plus(plus_product(to[2], conjugate(f.a), z[2]), weighted(f.lower, z[1]));
        z[1] = plus_product(weighted(f.upper, z[2]), f.a, z[1]);
    } else if (step == 3) {
        add_su2_times(to, f.alpha, f.beta, z[0], z[1]);
    }
}

INLINE void finish_quaternion_sum(quark *sum)
{
    EACH(c, 3) sum->colour[c] = scaled(1 / WORD_ONE / (c < 2 ? WORD_ONE : 1), sum->colour[c]);
}
