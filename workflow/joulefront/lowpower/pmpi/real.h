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

static void *mpi_library;

struct nth_object {
    int skip;
    const char *path;
};

static int find_nth(struct dl_phdr_info *object, size_t size, void *wanted) {
    (void)size;
    struct nth_object *nth = wanted;
    nth->path = object->dlpi_name;
    return !nth->skip--;
}

/* Interpreters load MPI privately, where RTLD_NEXT does not look. */
static void *any_mpi_function(void) {
    void *function = dlsym(RTLD_NEXT, "PMPI_Get_version");
    for (int index = 1; !function; index++) {
        struct nth_object nth = {index, NULL};
        if (!dl_iterate_phdr(find_nth, &nth)) break;
        void *object = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!object) continue;
        function = dlsym(object, "PMPI_Get_version");
        dlclose(object);
    }
    return function;
}

static const char *family_of(void *library) {
    if (dlsym(library, "ompi_mpi_comm_world")) return "Open MPI";
    int major = 0, minor, (*abi_version)(int *, int *) = dlsym(library, "PMPI_Abi_get_version");
    if (abi_version && !abi_version(&major, &minor) && major > 0) return "the standard ABI";
    return dlsym(library, "MPIR_Dup_fn") ? "MPICH or Intel MPI" : "an unknown MPI";
}

static void open_mpi_library(void) {
    Dl_info found;
    void *function = any_mpi_function();
    if (!function || !dladdr(function, &found) ||
        !(mpi_library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
        QUIT("%s called MPI, but has loaded no shared MPI library", program_invocation_name);
    const char *family = family_of(mpi_library);
    const bool too_old = MPI_VERSION >= 4 && !dlsym(mpi_library, "PMPI_Send_c");
    if (strcmp(family, BUILT_FOR) || too_old)
        QUIT("the low-power library was built for another MPI (%s, MPI %d.%d) than %s uses (%s, "
             "%s). Start the program itself rather than a script, or use its own MPI's launcher",
             BUILT_FOR, MPI_VERSION, MPI_SUBVERSION, program_invocation_name, family,
             found.dli_fname);
}

static void *mpi_symbol(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_mpi_library);
    void *symbol = dlsym(mpi_library, name);
    if (!symbol) QUIT("the low-power library was built for another MPI: this one lacks %s", name);
    return symbol;
}

/* Another tool's wrapper of this name, which comes after ours, or else MPI's own function. */
static void *next_symbol(const char *name) { return dlsym(RTLD_NEXT, name) ?: mpi_symbol(name); }

static const char NO_TOOL;

static void *next_tool(const char *name) {
    return next_symbol(name) == mpi_symbol(name) ? (void *)&NO_TOOL : next_symbol(name);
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
