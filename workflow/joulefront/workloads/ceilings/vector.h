/* The widest vector of the target. */
#pragma once

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef double double_vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef float float_vector __attribute__((vector_size(VECTOR_BYTES), may_alias));

#define UNROLLED _Pragma("GCC unroll 32")
