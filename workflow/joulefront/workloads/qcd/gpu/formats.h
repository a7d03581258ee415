/* A quark and a link as they are stored: in words, each of which is one load. The build sets the
   types QUARK_WORD and LINK_WORD, and HALF for the 16 bits of ../arithmetic/half.h. */
#pragma once
#include "sites.h"

#include "../arithmetic/quarks.h"
#include "../arithmetic/rotations.h"

/* A word is a colour, in double2 or float2. */
template <class Word> struct stored {
    enum { WORDS = 3 };
    Word word[WORDS];
};

template <class Word> INLINE quark unpacked(const stored<Word> &from)
{
    quark q;
    EACH(c, 3) q.colour[c] = complex_of(from.word[c].x, from.word[c].y);
    return q;
}

template <class Word> INLINE void pack(stored<Word> *to, const quark &q)
{
    EACH(c, 3) to->word[c].x = q.colour[c].re, to->word[c].y = q.colour[c].im;
}

#if HALF
typedef unsigned vword;
INLINE vword bits_of(float v) { return __float_as_uint(v); }
INLINE float from_bits(vword word) { return __uint_as_float(word); }
INLINE float signed_value(vword word) { return int(word); }
INLINE float larger(float a, float b) { return fmaxf(a, b); }

#include "../arithmetic/half.h"

/* One word is the whole quark. */
template <> struct stored<uint4> {
    enum { WORDS = 1 };
    uint4 word[WORDS];
};

INLINE half_quark fields_of(uint4 word) { return {{word.x, word.y, word.z}, from_bits(word.w)}; }

INLINE quark unpacked(const stored<uint4> &from)
{
    const half_quark packed = fields_of(from.word[0]);
    quark q;
    unpack_quark(&q, &packed);
    return q;
}

INLINE void pack(stored<uint4> *to, const quark &q)
{
    half_quark packed;
    pack_quark(&packed, &q);
    to->word[0] = {packed.colour[0], packed.colour[1], packed.colour[2], bits_of(packed.size)};
}

union stored_link {
    enum { WORDS = 1 };
    half_link half;
    LINK_WORD word[WORDS];
};

INLINE stored_link packed_link(const matrix &u, bool inverse)
{
    real rotations[ROTATION_REALS];
    stored_link link;
    factorise(rotations, &u);
    pack_link(&link.half, rotations, inverse);
    return link;
}

INLINE void factors_of(factors *f, const stored_link &link) { factors_of_half(f, &link.half); }

/* sum += weight U psi */
INLINE void add_hop(quark *sum, const stored_link &link, real weight, const stored<uint4> &psi)
{
    const half_quark packed = fields_of(psi.word[0]);
    add_half_hop(sum, &link.half, weight, &packed);
}
#else
union stored_link {
    enum { WORDS = sizeof(real) * ROTATION_REALS / sizeof(LINK_WORD) };
    real rotations[ROTATION_REALS];
    LINK_WORD word[WORDS];
};

INLINE stored_link packed_link(const matrix &u, bool inverse)
{
    stored_link link;
    factorise(link.rotations, &u);
    if (inverse) invert(link.rotations);
    return link;
}

INLINE void factors_of(factors *f, const stored_link &link)
{
    factors_of_rotations(f, link.rotations);
}

/* sum += weight U psi */
INLINE void add_hop(quark *sum, const stored_link &link, real weight, const stored<QUARK_WORD> &psi)
{
    quark z = unpacked(psi);
    add_rotated(sum, link.rotations, weight, &z);
}
#endif
