/* What lets one header serve as CUDA and as OpenACC C. */
#pragma once

#ifdef __CUDACC__
#define DEVICE __device__ __forceinline__
#define ALIGNED __align__
#define THREAD_X int(blockIdx.x * blockDim.x + threadIdx.x)
#define THREAD_Y int(blockIdx.y * blockDim.y + threadIdx.y)
#else
#include <math.h>
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define DEVICE _Pragma("acc routine seq") static inline __attribute__((always_inline))
#endif

/* Records of several numbers lie one after the other, or else number by number, so that
   neighbouring threads read neighbouring addresses. */
typedef enum { BY_RECORD, COALESCED } Layout;

DEVICE int place(Layout layout, int record, int records, int member, int members)
{
    return layout == COALESCED ? member * records + record : record * members + member;
}

DEVICE int smaller(int a, int b) { return a < b ? a : b; }
DEVICE int larger(int a, int b) { return a > b ? a : b; }
