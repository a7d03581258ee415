/* CUDA's threads on one CPU thread: a block at a time, with a fiber for each of its threads.
   A thread runs until it must wait, so a missing barrier reads what is not yet written. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#if !defined(__x86_64__)
#include <ucontext.h>
#endif

struct dim3 {
    unsigned x, y, z;
};
static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

enum { WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 1 << 18, POISON = 0xff };

#if defined(__x86_64__)
struct Context {
    void *stack_pointer;
};

/* swapcontext makes a system call, and is ten times slower. */
extern "C" __attribute__((visibility("hidden"))) void change_context(Context *from, Context *to);
asm(".pushsection .text\nchange_context:\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15\n push %\\r\n.endr\n"
    "mov %rsp, (%rdi)\n mov (%rsi), %rsp\n"
    ".irp r, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n.endr\n"
    "ret\n.popsection");

static void make_context(Context *context, char *stack, void (*entry)())
{
    void **top = (void **)(stack + STACK_BYTES);
    top[-2] = (void *)entry;
    context->stack_pointer = top - 8;
}
#else
typedef ucontext_t Context;

static void change_context(Context *from, Context *to) { swapcontext(from, to); }

static void make_context(Context *context, char *stack, void (*entry)())
{
    getcontext(context);
    context->uc_stack = {stack, 0, STACK_BYTES};
    makecontext(context, entry, 0);
}
#endif

enum State { FRESH, READY, AT_WARP, AT_BLOCK, DONE };

struct Thread {
    State state;
    Context context;
    char *stack;
    dim3 index;
    int barrier;            /* which __syncthreads it waits at */
    unsigned mask, present; /* the lanes that it waits for, and those that came */
    unsigned long long offered, shown;
};

static Thread threads[MOST_THREADS], *current;
static Context scheduler;
static char *spare_stacks[MOST_THREADS];
static int spare_count;
static void (*body)(void **);
static void **arguments;
static const char *fault;
static long blocks_begun;
static void *dynamic_shared;

static void pause(State state)
{
    current->state = state;
    change_context(&current->context, &scheduler);
}

static void thread_main()
{
    body(arguments);
    pause(DONE);
}

static void resume(Thread &thread)
{
    if (thread.state == FRESH) {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        thread.stack = spare_count
                           ? spare_stacks[--spare_count]
                           : (char *)mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
        make_context(&thread.context, thread.stack, thread_main);
    }
    current = &thread;
    threadIdx = thread.index;
    change_context(&scheduler, &thread.context);
    if (thread.state == DONE)
        spare_stacks[spare_count++] = thread.stack;
}

/* Lets go each group of lanes whose members have all come, or have ended. */
static bool release_lanes(Thread *warp, int lanes)
{
    bool released = false;
    for (int first = 0; first < lanes; first++) {
        if (warp[first].state != AT_WARP)
            continue;
        const unsigned mask = warp[first].mask;
        unsigned present = 0, awaited = 0;
        for (int lane = 0; lane < lanes; lane++)
            if (mask >> lane & 1 && warp[lane].state != DONE) {
                const bool came = warp[lane].state == AT_WARP && warp[lane].mask == mask;
                (came ? present : awaited) |= 1u << lane;
            }
        for (int lane = 0; lane < lanes && !awaited; lane++)
            if (present >> lane & 1) {
                warp[lane].state = READY;
                warp[lane].present = present;
                warp[lane].shown = warp[lane].offered;
                released = true;
            }
    }
    return released;
}

static void run_warp(Thread *warp, int lanes, bool reversed)
{
    do
        for (int i = 0; i < lanes; i++) {
            Thread &thread = warp[reversed ? lanes - 1 - i : i];
            if (thread.state == FRESH || thread.state == READY)
                resume(thread);
        }
    while (release_lanes(warp, lanes));
}

static void run_block(int count, bool reversed)
{
    blocks_begun++;
    for (int i = 0; i < count; i++)
        threads[i].state = FRESH;
    const int warps = (count + WARP - 1) / WARP;
    while (!fault) {
        for (int i = 0; i < warps; i++) {
            const int first = WARP * (reversed ? warps - 1 - i : i);
            run_warp(threads + first, count - first < WARP ? count - first : WARP, reversed);
        }
        int done = 0, together = 0;
        for (int i = 0; i < count; i++) {
            done += threads[i].state == DONE;
            together += threads[i].state == AT_BLOCK && threads[i].barrier == threads[0].barrier;
            if (threads[i].state == AT_WARP)
                fault = "a lane waits for lanes of its mask that never come";
        }
        if (done == count)
            return;
        if (together < count && !fault)
            fault = "not all threads of a block reach the same __syncthreads";
        for (int i = 0; i < count; i++)
            threads[i].state = READY;
    }
}

static dim3 unflatten(long i, dim3 extent)
{
    return {unsigned(i % extent.x), unsigned(i / extent.x % extent.y),
            unsigned(i / extent.x / extent.y)};
}

/* Returns null, or what went wrong. */
extern "C" const char *launch(void (*kernel)(void **), void **values, const dim3 *shape,
                              size_t shared_bytes, int reversed)
{
    body = kernel, arguments = values, gridDim = shape[0], blockDim = shape[1], fault = 0;
    const int count = blockDim.x * blockDim.y * blockDim.z;
    for (int i = 0; i < count; i++)
        threads[i].index = unflatten(i, blockDim);
    dynamic_shared = malloc(shared_bytes);
    const long blocks = long(gridDim.x) * gridDim.y * gridDim.z;
    for (long i = 0; i < blocks && !fault; i++) {
        blockIdx = unflatten(reversed ? blocks - 1 - i : i, gridDim);
        memset(dynamic_shared, POISON, shared_bytes);
        run_block(count, reversed);
    }
    free(dynamic_shared);
    return fault;
}

/* One __shared__ variable: on the heap, where AddressSanitizer guards it, and NaN in each block. */
struct Shared {
    void *memory;
    long block;

    void *get(size_t bytes)
    {
        if (!memory && posix_memalign(&memory, 16, bytes))
            abort();
        if (block != blocks_begun)
            memset(memory, POISON, bytes);
        block = blocks_begun;
        return memory;
    }
};

static inline void launch_bounds(unsigned most_threads, int = 0)
{
    if (blockDim.x * blockDim.y * blockDim.z > most_threads)
        fault = "the block is larger than __launch_bounds__ allows";
}

template <int... i> struct Indices {};

template <class... T, int... i> void call(void (*kernel)(T...), void **values, Indices<i...>)
{
    kernel(*(T *)values[i]...);
}

template <class... T> void call(void (*kernel)(T...), void **values)
{
    call(kernel, values, Indices<__integer_pack(int(sizeof...(T)))...>());
}

} // namespace emulator
