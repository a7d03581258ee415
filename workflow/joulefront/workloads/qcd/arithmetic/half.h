/* Quarks and links in 16-bit fixed point, 128 bits each, for the inner iterations of a mixed solve.
   The arithmetic on them is in single precision.

   This header comes after rotations.h. `real` is float, and a back end also defines:
     vword                 an unsigned 32-bit word, or a vector of them across sites
     bits_of(vreal)        the same bits as a vword
     from_bits(vword)      the reverse
     signed_value(vword)   the word as a signed integer, converted to a vreal
     larger(vreal, vreal)  the maximum

   A word is low + WORD_UNIT high, for two signed 16-bit integers. The first number in it is read by
   a shift, and the second is the whole word: `high` is rounded with `low` as its fraction, so no
   mask is needed. Both come out WORD_UNIT times as large, and both change sign with the word. */

enum { WORD_UNIT = 1 << 16, HALF_RANGE = 32766, LINK_WORDS = 4 };

/* Adding this rounds a real to an integer, and leaves that in the low bits. */
#define ROUNDER 12582912.0f

INLINE vreal rounded(vreal v) { return from_bits(bits_of(v + ROUNDER)) - ROUNDER; }

/* Of two numbers up to HALF_RANGE. Each is off by at most a half. */
INLINE vword word_of(vreal first, vreal second)
{
    const vword low = bits_of(first + ROUNDER) - bits_of(constant(ROUNDER).re);
    const vreal high = second - signed_value(low) * (real)(1.0 / (int)WORD_UNIT);
    return low + (bits_of(high + ROUNDER) << 16);
}

INLINE vreal first_of(vword word) { return signed_value(word << 16); }
INLINE vreal second_of(vword word) { return signed_value(word); }
INLINE vreal absolute(vreal v) { return from_bits(bits_of(v) & 0x7fffffffu); }

/* A word has a colour's real and imaginary parts. The largest of the six is HALF_RANGE, and `size`
   is the factor that restores them. All bits zero is the zero quark. */
typedef struct { vword colour[3]; vreal size; } half_quark;

INLINE void pack_quark(half_quark *out, const quark *q)
{
    vreal sizes[3];
    EACH(c, 3) sizes[c] = larger(absolute(q->colour[c].re), absolute(q->colour[c].im));
    const vreal largest = larger(larger(sizes[0], sizes[1]), sizes[2]);
    const vreal steps = (real)HALF_RANGE / (largest + 1e-33f); /* finite even for a zero quark */
    EACH(c, 3) out->colour[c] = word_of(steps * q->colour[c].re, steps * q->colour[c].im);
    out->size = largest * (real)(1.0 / (int)HALF_RANGE / (int)WORD_UNIT);
}

INLINE void unpack_unscaled(quark *out, const half_quark *q)
{
    EACH(c, 3) out->colour[c] = complex_of(first_of(q->colour[c]), second_of(q->colour[c]));
}

INLINE void unpack_quark(quark *out, const half_quark *q)
{
    unpack_unscaled(out, q);
    EACH(c, 3) out->colour[c] = weighted(q->size, out->colour[c]);
}

/* sum += weight q */
INLINE void add_half_quark(quark *sum, vreal weight, const half_quark *q)
{
    quark z;
    unpack_unscaled(&z, q);
    EACH(c, 3) sum->colour[c] = plus(sum->colour[c], weighted(weight * q->size, z.colour[c]));
}

/* The eight reals of rotations.h, in steps of 1 / HALF_RANGE. An image u outside the unit ball is
   stored as u / u^2, which is the image of the same quaternion with q0 negated; its first integer
   is then odd, and otherwise even. Whatever the rounding, the link is in SU(3). */
typedef struct { vword word[LINK_WORDS]; } half_link;

INLINE void quantise_quaternion(vreal *steps, const vreal *u, int count)
{
    vreal uu = u[0] * u[0] + u[1] * u[1];
    if (count == 3) uu += u[2] * u[2];
    const vreal odd = (1 - sign_of(1 - uu)) / 2;
    const vreal scale = (real)HALF_RANGE / larger(uu, constant(1).re);
    steps[0] = 2 * rounded((scale * u[0] - odd) / 2) + odd;
    steps[1] = scale * u[1];
    if (count == 3) steps[2] = rounded(scale * u[2]);
}

/* From the result of `factorise`. The inverse is exact: it negates three words, and swaps the
   integers of the fourth, which is why that one has no fraction. */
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
    out->word[3] = (bits_of(first[2] + ROUNDER) & 0xffffu) | bits_of(last[2] + ROUNDER) << 16;
}

/* The first row (a, b) of a factor. Its first two numbers are in `word`. */
INLINE void unpack_quaternion(vcomplex *a, vcomplex *b, vword word, vreal third, int count)
{
    const real one = (real)HALF_RANGE * (real)WORD_UNIT;
    const vreal first = first_of(word), second = second_of(word);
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
    const vword thirds = link->word[3];
    unpack_quaternion(&f->gamma, &f->delta, link->word[2], second_of(thirds & 0xffff0000u), 3);
    unpack_quaternion(&f->a, &b, link->word[1], constant(0).re, 2);
    unpack_quaternion(&f->alpha, &f->beta, link->word[0], first_of(thirds), 3);
    f->upper = b.re;
    f->lower = -b.re;
}

/* sum += weight U psi */
INLINE void add_half_hop(quark *sum, const half_link *link, vreal weight, const half_quark *psi)
{
    factors f;
    quark z;
    factors_of_half(&f, link);
    unpack_unscaled(&z, psi);
    add_by_factors(sum, &f, weight * psi->size, &z);
}
