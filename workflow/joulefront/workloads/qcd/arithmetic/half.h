/* Quarks and links in 16-bit fixed point, 128 bits each, for the inner iterations of a mixed solve.
   The arithmetic on them is in single precision.

   This header comes after rotations.h. `real` is float, and a back end also defines:
     vword                 an unsigned 32-bit word, or a vector of them across sites
     bits_of(vreal)        the same bits as a vword
     from_bits(vword)      the reverse
     signed_value(vword)   the word as a signed integer, converted to a vreal
     larger(vreal, vreal)  the maximum

   A word holds two signed 16-bit integers. Each is read as the upper half of a 32-bit one, which
   needs no sign extension and makes it WORD_UNIT times as large. */

enum { WORD_UNIT = 1 << 16, QUARK_RANGE = 32767, LINK_RANGE = 32766, LINK_WORDS = 4 };

/* Adding this rounds a real to an integer, and leaves that in the low bits. */
#define ROUNDER 12582912.0f

/* Rounds both, which must be within the range of 16 bits. */
INLINE vword word_of(vreal low, vreal high)
{
    return (bits_of(low + ROUNDER) & 0xffffu) | bits_of(high + ROUNDER) << 16;
}

INLINE vreal low_half(vword word) { return signed_value(word << 16); }
INLINE vreal high_half(vword word) { return signed_value(word & 0xffff0000u); }
INLINE vreal absolute(vreal v) { return from_bits(bits_of(v) & 0x7fffffffu); }

/* A word has a colour's real part below its imaginary part, in steps of size / QUARK_RANGE, where
   `size` is the largest magnitude of the six. All bits zero is the zero quark. */
typedef struct { vword colour[3]; vreal size; } half_quark;

INLINE void pack_quark(half_quark *out, const quark *q)
{
    vreal sizes[3];
    EACH(c, 3) sizes[c] = larger(absolute(q->colour[c].re), absolute(q->colour[c].im));
    const vreal size = larger(larger(sizes[0], sizes[1]), sizes[2]);
    const vreal steps = (real)QUARK_RANGE / (size + 1e-33f); /* finite even for a zero quark */
    EACH(c, 3) out->colour[c] = word_of(steps * q->colour[c].re, steps * q->colour[c].im);
    out->size = size;
}

/* The quark is `out` times the factor that this returns. */
INLINE vreal unpack_unscaled(quark *out, const half_quark *q)
{
    EACH(c, 3) out->colour[c] = complex_of(low_half(q->colour[c]), high_half(q->colour[c]));
    return q->size * (real)(1.0 / QUARK_RANGE / (int)WORD_UNIT);
}

INLINE void unpack_quark(quark *out, const half_quark *q)
{
    const vreal factor = unpack_unscaled(out, q);
    EACH(c, 3) out->colour[c] = weighted(factor, out->colour[c]);
}

/* The eight reals of rotations.h, in steps of 1 / LINK_RANGE. An image u outside the unit ball is
   stored as u / u^2, which is the image of the same quaternion with q0 negated; its first integer
   is then odd, and otherwise even. Whatever the rounding, the link is in SU(3). */
typedef struct { vword word[LINK_WORDS]; } half_link;

INLINE vreal rounded(vreal v) { return from_bits(bits_of(v + ROUNDER)) - ROUNDER; }

INLINE void quantise_quaternion(vreal *steps, const vreal *u, int count)
{
    vreal uu = u[0] * u[0] + u[1] * u[1];
    if (count == 3) uu += u[2] * u[2];
    const vreal odd = (1 - sign_of(1 - uu)) / 2;
    const vreal scale = (real)LINK_RANGE / larger(uu, constant(1).re);
    EACH(n, count) steps[n] = rounded(scale * u[n]);
    steps[0] = 2 * rounded((scale * u[0] - odd) / 2) + odd;
}

/* From the result of `factorise`. The inverse is taken after rounding, so that it is exact. */
INLINE void pack_link(half_link *out, const vreal *rotations, int inverse)
{
    vreal steps[ROTATION_REALS];
    vreal *first = steps + FIRST_FACTOR, *middle = steps + MIDDLE_FACTOR;
    vreal *last = steps + LAST_FACTOR;
    quantise_quaternion(first, rotations + FIRST_FACTOR, 3);
    quantise_quaternion(middle, rotations + MIDDLE_FACTOR, 2);
    quantise_quaternion(last, rotations + LAST_FACTOR, 3);
    if (inverse) invert(steps);
    out->word[0] = word_of(first[0], first[1]);
    out->word[1] = word_of(middle[0], middle[1]);
    out->word[2] = word_of(last[0], last[1]);
    out->word[3] = word_of(first[2], last[2]);
}

/* The first row (a, b) of a factor. Its first two integers are in `word`. */
INLINE void unpack_quaternion(vcomplex *a, vcomplex *b, vword word, vreal third, int count)
{
    const real one = (real)LINK_RANGE * (real)WORD_UNIT;
    const vreal first = low_half(word), second = high_half(word);
    vreal sum = one * one + first * first + second * second;
    if (count == 3) sum += third * third;
    const vreal scale = 2 * one / sum;
    *a = complex_of(from_bits(bits_of(one * scale - 1) ^ word << 31), scale * first);
    *b = complex_of(scale * second, count == 3 ? scale * third : constant(0).re);
}

/* For `add_by_factors` or `multiply_out`. */
INLINE void factors_of_half(factors *f, const half_link *link)
{
    vcomplex b;
    unpack_quaternion(&f->gamma, &f->delta, link->word[2], high_half(link->word[3]), 3);
    unpack_quaternion(&f->a, &b, link->word[1], constant(0).re, 2);
    unpack_quaternion(&f->alpha, &f->beta, link->word[0], low_half(link->word[3]), 3);
    f->upper = b.re;
    f->lower = -b.re;
}

/* sum += weight U psi */
INLINE void add_half_hop(quark *sum, const half_link *link, vreal weight, const half_quark *psi)
{
    factors f;
    quark z;
    factors_of_half(&f, link);
    weight *= unpack_unscaled(&z, psi);
    add_by_factors(sum, &f, weight, &z);
}
