/* The program's own MPI. We link to none, so preloading never changes which one a process loads,
 * and costs a shell or a launcher nothing. */

enum { BAD_INPUT = 2 };

#define SAY(format, ...) dprintf(STDERR_FILENO, "joulefront: " format "\n", ##__VA_ARGS__)
#define QUIT(...) (SAY(__VA_ARGS__), _exit(BAD_INPUT))

#if defined(OPEN_MPI)
#define BUILT_FOR "Open MPI"
#elif defined(MPI_ABI_VERSION)
#define BUILT_FOR "the standard ABI"
#else
#define BUILT_FOR "MPICH or Intel MPI"
#endif

static void *_Atomic mpi_library; /* the one whose calls we wrap */

static const char *family_of(void *library) {
    if (dlsym(library, "ompi_mpi_comm_world")) return "Open MPI";
    int major = 0, minor, (*abi_version)(int *, int *) = dlsym(library, "PMPI_Abi_get_version");
    if (abi_version && !abi_version(&major, &minor) && major > 0) return "the standard ABI";
    return dlsym(library, "MPIR_Dup_fn") ? "MPICH or Intel MPI" : "an unknown MPI";
}

static bool fits(void *library) {
    const bool too_old = MPI_VERSION >= 4 && !dlsym(library, "PMPI_Send_c");
    const bool is_same_family = !strcmp(family_of(library), BUILT_FOR);
    dlerror();
    return is_same_family && !too_old;
}

/* The MPI that the library with this function is, or is linked to. Serial stubs have none. */
static void *mpi_behind(const void *function) {
    void *library = library_at(function);
    void *inside = library ? dlsym(library, "PMPI_Get_version") : NULL;
    dlerror();
    return inside ? library_at(inside) : NULL;
}

/* Whether we wrap the calls of this MPI. The first that fits is the one. */
static bool adopt(void *mpi) {
    void *none = NULL;
    if (mpi && !mpi_library && fits(mpi)) atomic_compare_exchange_strong(&mpi_library, &none, mpi);
    return mpi && mpi == mpi_library;
}

/* Not so for another tool's wrapper, a serial stub, or an MPI that we were not built for. */
static bool is_of_our_mpi(const void *function) {
    void *mpi = mpi_behind(function);
    return adopt(mpi) && mpi == library_at(function);
}

static void *mpi_symbol(const char *name) {
    void *symbol = dlsym(mpi_library, name);
    if (!symbol) QUIT("the low-power library was built for another MPI: this one lacks %s", name);
    return symbol;
}

#define CACHED(find, name)                                                          \
    ({                                                                              \
        static void *cached_;                                                       \
        __atomic_load_n(&cached_, __ATOMIC_ACQUIRE) ?: cache(&cached_, find, name); \
    })

__attribute__((cold, noinline)) static void *cache(void **slot, void *find(const char *),
                                                   const char *name) {
    void *found = find(name);
    __atomic_store_n(slot, found, __ATOMIC_RELEASE);
    return found;
}

#define REAL(name) REAL_EXPANDED(name)
#define REAL_EXPANDED(name) ((__typeof__(&PMPI_##name))CACHED(mpi_symbol, "PMPI_" #name))

#ifdef OPEN_MPI
/* Its handles are addresses of objects. Where the program has a copy, that is the live one. */
static void *predefined(const char *name) { return dlsym(RTLD_DEFAULT, name) ?: mpi_symbol(name); }
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)CACHED(predefined, #global))
#endif

/* End the job from one rank. The pause lets the launcher forward the message first. */
#define ABORT(...) \
    (SAY(__VA_ARGS__), usleep(100000), REAL(Abort)(MPI_COMM_WORLD, BAD_INPUT), _exit(BAD_INPUT))

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count ?: 1, size);
    if (!memory) ABORT("the low-power library is out of memory");
    return memory;
}

typedef int64_t nanoseconds;
enum { US = 1000, MS = 1000 * US, SECOND = 1000 * MS };

static inline nanoseconds read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * (nanoseconds)SECOND + time.tv_nsec;
}

static inline nanoseconds now(void) { return read_clock(CLOCK_MONOTONIC); }
