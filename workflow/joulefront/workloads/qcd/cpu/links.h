/* How the hopping term keeps its links. The build sets LINK_REALS, which chooses their form.
   In 16 bits it counts words. */
#include "stencil.h"

#include "../arithmetic/givens.h"

enum { IN_CACHE = LINK_REALS == GIVENS_REALS, FORWARD_IN_TIME = 6 };

#if HALF
#include "../arithmetic/quaternions.h"

typedef quaternion_link stored_link;

INLINE void factors_of(factors *f, const stored_link *u, int d)
{
    d % 2 ? factors_of_quaternions(f, u, 1) : factors_of_quaternions(f, u, 0);
}
#else
typedef struct { vreal reals[GIVENS_REALS]; } stored_link;

INLINE void factors_of(factors *f, const stored_link *u, int d)
{
    (void)d; /* a backward link is stored as the adjoint */
    IN_CACHE ? factors_of_givens(f, u->reals) : factors_of_rotations(f, u->reals);
}
#endif

/* 16-bit links are in temporal gauge: along time they are the unit matrix, except where they leave
   a cell. That spares a quarter of their bytes and arithmetic. See half.py. */
INLINE int has_unit_link(uint32_t time_entry)
{
    return HALF && !(time_entry & (ANTIPERIODIC | ROTATED | GHOST));
}

/* From memory, a core draws more from several streams than from one, so a link's vectors are dealt
   out to streams. Narrow ones go in twos, to fill cache lines. */
enum { IS_WIDE = sizeof(vreal) == 64, TOGETHER = IN_CACHE ? LINK_REALS : IS_WIDE ? 1 : 2 };

/* In 16 bits the links along time, which are seldom read, lie behind all others. */
INLINE vreal *link_vector(const stencil *s, long i, int d, int n)
{
    const long apart = d < FORWARD_IN_TIME ? 6 * i + d : 6 * s->sites + 2 * i + d - FORWARD_IN_TIME;
    const long link = HALF ? apart : 8 * i + d;
    return s->links + (n / TOGETHER * s->stream_length + link) * TOGETHER + n % TOGETHER;
}

INLINE void load_link(stored_link *u, const stencil *s, long i, int d)
{
#if HALF
    EACH(n, LINK_REALS) u->word[n] = bits_of(*link_vector(s, i, d, n));
#else
    EACH(n, LINK_REALS) u->reals[n] = *link_vector(s, i, d, n);
#endif
}

/* `u` is the forward link, also for a backward direction. */
INLINE void store_link(const stencil *s, long i, int d, const matrix *u)
{
    vreal rotations[ROTATION_REALS];
    factorise(rotations, u);
#if HALF
    quaternion_link packed;
    pack_quaternions(&packed, rotations);
    EACH(n, LINK_REALS) *link_vector(s, i, d, n) = from_bits(packed.word[n]);
#else
    vreal givens[GIVENS_REALS];
    if (d % 2) invert(rotations);
    if (IN_CACHE) givens_from_rotations(givens, rotations);
    EACH(n, LINK_REALS) *link_vector(s, i, d, n) = (IN_CACHE ? givens : rotations)[n];
#endif
}

/* Wide vectors come in two stages: the first level of cache can wait for only a few lines from
   memory at once. */
INLINE void prefetch_link(const stencil *s, long i, int d, int sites_ahead)
{
    if (!IN_CACHE) EACH(stream, LINK_REALS / TOGETHER) {
        const int n = stream * TOGETHER;
        if (IS_WIDE) {
            __builtin_prefetch(link_vector(s, i + sites_ahead, d, n), 0, 1);
            __builtin_prefetch(link_vector(s, i, d, n) + 2);
        } else {
            __builtin_prefetch(link_vector(s, i + sites_ahead + 1, d, n));
        }
    }
}
