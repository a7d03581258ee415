// The least that a back end with one site to a thread gives the arithmetic, as in CUDA.
extern "C" double log(double), sqrt(double), sin(double), cos(double);

typedef REAL real;
typedef real vreal;
#define INLINE static inline
#define OUTLINE static inline
#define EACH(i, count) for (int i = 0; i < (count); i++)
#define ROLLED
INLINE vreal root(vreal v) { return sqrt(v); }
INLINE vreal sign_of(vreal v) { return v < 0 ? -1 : 1; }

#include "algebra.h"
#include "quarks.h"
#include "rotations.h"

#include "givens.h"

#ifdef WITH_HALF
typedef unsigned vword;
vword bits_of(vreal v);
vreal from_bits(vword word);
INLINE vreal signed_value(vword word) { return int(word); }
INLINE vreal larger(vreal a, vreal b) { return a > b ? a : b; }

#include "half.h"

#include "quaternions.h"
#else
#include "matrices.h"
#include "noise.h"

typedef long place;
struct field { const real *data; };
place step(field u, place p, int direction);
const matrix *fetch(matrix *room, field u, place p, int mu);

#include "gauge.h"
#endif
