/* The words that CUDA adds to C++, as far as the project's kernels use them. */
#define __CUDACC__
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads()                                                                            \
    (emulator::current->barrier = __COUNTER__, emulator::pause(emulator::AT_BLOCK))
#define __threadfence()
#define __expf expf

static const int warpSize = emulator::WARP;

#define VECTORS(name, T)                                                                           \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct alignas(16) name##4 { T x, y, z, w; };                                                  \
    static inline name##2 make_##name##2(T x, T y) { return {x, y}; }                              \
    static inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(float, float)
VECTORS(double, double)
VECTORS(int, int)
VECTORS(uint, unsigned)
#undef VECTORS

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
static inline float rsqrtf(float x) { return 1 / sqrtf(x); }
static inline double rsqrt(double x) { return 1 / sqrt(x); }
static inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
static inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

template <class T> T __ldg(const T *from) { return *from; }
template <class T> T __ldcs(const T *from) { return *from; }
template <class T> T __ldcg(const T *from) { return *from; }
template <class T> void __stcs(T *to, T value) { *to = value; }

/* Threads never interrupt each other here, so a missing atomic goes unnoticed. */
template <class T, class U> T atomicExch(T *to, U value)
{
    const T old = *to;
    *to = value;
    return old;
}
template <class T, class U> T atomicAdd(T *to, U value) { return atomicExch(to, *to + T(value)); }
template <class T, class U> T atomicMax(T *to, U x) { return atomicExch(to, max<T>(*to, x)); }
static inline unsigned atomicInc(unsigned *to, unsigned limit)
{
    return atomicExch(to, *to >= limit ? 0 : *to + 1);
}

namespace emulator {

static inline int lane() { return (current - threads) % WARP; }

/* What lane `from` offers. CUDA leaves it undefined for a lane that takes no part: here, NaN. */
template <class T> T exchange(unsigned mask, T value, int from)
{
    static_assert(sizeof value <= sizeof current->offered);
    memcpy(&current->offered, &value, sizeof value);
    current->mask = mask;
    pause(AT_WARP);
    if (current->present >> from & 1)
        memcpy(&value, &current[from - lane()].shown, sizeof value);
    else
        memset(&value, POISON, sizeof value);
    return value;
}

} // namespace emulator

static inline void __syncwarp(unsigned mask = ~0u) { emulator::exchange(mask, 0, 0); }

template <class T> T __shfl_sync(unsigned mask, T value, int from, int width = warpSize)
{
    return emulator::exchange(mask, value, emulator::lane() / width * width + (from & (width - 1)));
}

template <class T> T __shfl_down_sync(unsigned mask, T value, int delta, int width = warpSize)
{
    const int lane = emulator::lane();
    return emulator::exchange(mask, value, lane % width + delta < width ? lane + delta : lane);
}

template <class T> T __shfl_up_sync(unsigned mask, T value, int delta, int width = warpSize)
{
    const int lane = emulator::lane();
    return emulator::exchange(mask, value, lane % width >= delta ? lane - delta : lane);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize)
{
    const int lane = emulator::lane(), from = lane ^ bits;
    return emulator::exchange(mask, value, from / width <= lane / width ? from : lane);
}
