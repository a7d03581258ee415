/* How quarks and the operator's links lie in memory. The sites of one parity come in chunks of a
   warp's size, and the lanes of a word are side by side. So a warp loads whole cache lines, and a
   thread finds all its words at constant distances from one address.

   Quarks are [chunk][right-hand side][word][lane]. The build sets RHS, those of one thread. */
#pragma once
#include "formats.h"

template <class Word> INLINE int words_of(const Word *) { return stored<Word>::WORDS; }

/* The first word of this thread's first right-hand side at site i. */
template <class Word> INLINE Word *at_site(Word *field, unsigned i)
{
    const unsigned row = i / WARP * blockDim.y + threadIdx.y;
    return field + (row * (RHS * words_of(field) * WARP) + i % WARP);
}

template <class Word> INLINE stored<Word> fetch(const Word *site, int k = 0)
{
    stored<Word> q;
    EACH(n, q.WORDS) q.word[n] = site[(k * q.WORDS + n) * WARP];
    return q;
}

template <class Word> INLINE void put(Word *site, const stored<Word> &q, int k = 0)
{
    EACH(n, q.WORDS) site[(k * q.WORDS + n) * WARP] = q.word[n];
}

template <class Word> INLINE quark load_quark(const Word *field, int i, int k = 0)
{
    return unpacked(fetch(at_site(field, i), k));
}

template <class Word> INLINE void store_quark(Word *field, int i, const quark &q, int k = 0)
{
    stored<Word> packed;
    pack(&packed, q);
    put(at_site(field, i), packed, k);
}

/* Every site has all its eight links, as [chunk][direction][word][lane]. */
template <class Word> INLINE Word *link_at(Word *links, unsigned i, int d)
{
    const long chunk = i / WARP, link = stored_link::WORDS * WARP;
    return links + chunk * 8 * link + i % WARP + d * link;
}
