/* How a call is wrapped. Fortran bindings call the PMPI names, so we define both. */

#define UNPACK(...) __VA_ARGS__

/* Handles differ in size from one MPI to another. But all arguments are integers or pointers, so a
 * call that is not for our MPI can be passed on unharmed as words. None has more than these. */
#define WORDS \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
#define SAME_WORDS a, b, c, d, e, f, g, h, i, j, k, l

__attribute__((cold, noinline)) static const struct binding *
bind_call(const struct binding **bindings, const char *name, const void *caller, void *wrapper) {
    struct binding binding = new_binding(name, caller);
    if (is_of_our_mpi(binding.function)) binding.wrapper = wrapper;
    return keep_binding(bindings, binding);
}

__attribute__((noinline)) static int dispatch(WORDS, const struct binding **bindings,
                                              const char *name, const void *caller, void *wrapper) {
    const struct binding *binding =
        known_binding(bindings, caller) ?: bind_call(bindings, name, caller, wrapper);
    if (!binding->wrapper) return ((int (*)(WORDS))binding->function)(SAME_WORDS);
    return ((int (*)(const void *, WORDS))binding->wrapper)(caller, SAME_WORDS);
}

#define ENTRY(name, wrapper)                                                                 \
    INTERPOSE(name, (WORDS)) {                                                               \
        static const struct binding *bindings;                                               \
        return dispatch(SAME_WORDS, &bindings, #name, __builtin_return_address(0), wrapper); \
    }

/* `resting` makes the call under lowpower and dvfs. `size` is evaluated once it has succeeded. */
#define WRAP(name, kind, parameters, arguments, resting, size) \
    WRAP_EXPANDED(__COUNTER__, name, kind, parameters, arguments, resting, size)
#define WRAP_EXPANDED(id, name, kind, parameters, arguments, resting, size)                       \
    _Static_assert(id < MOST_CALLS, "raise MOST_CALLS");                                          \
    static int run_##name(const void *address, UNPACK parameters) {                               \
        __typeof__(&PMPI_##name) original = REAL(name);                                           \
        struct thread *self = enter(address, kind);                                               \
        if (!self) return original arguments;                                                     \
        const int error = policy == SPIN ? original arguments : (resting);                        \
        leave(self, id, #name, kind, error ? 0 : (size));                                         \
        return error;                                                                             \
    }                                                                                             \
    ENTRY(PMPI_##name, run_##name)                                                                \
    ENTRY(MPI_##name, run_##name)

/* The original call, and then `afterwards` if it succeeded. */
#define THEN(arguments, afterwards) (original arguments ?: ((afterwards), MPI_SUCCESS))

static void opened(struct thread *self, int requests, int peer, uint32_t counterpart) {
    self->open_requests = MIN(self->open_requests + requests, RECENT_POSTS);
    posted(self, peer, counterpart);
}

static uint64_t bytes(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count <= 0 || type == MPI_DATATYPE_NULL) return 0;
#if MPI_VERSION >= 4
    REAL(Type_size_c)(type, &size);
#else
    REAL(Type_size_x)(type, &size);
#endif
    return count * size;
}

/* The ranks that a collective addresses. */
static int others(MPI_Comm comm) {
    int inter = 0, size = 0;
    if (comm == MPI_COMM_NULL || REAL(Comm_test_inter)(comm, &inter)) return 0;
    (inter ? REAL(Comm_remote_size) : REAL(Comm_size))(comm, &size);
    return size;
}

static int own_rank(MPI_Comm comm) {
    int rank = 0;
    REAL(Comm_rank)(comm, &rank);
    return rank;
}

static int neighbours(MPI_Comm comm) {
    int topology, count = 0, ignored;
    REAL(Topo_test)(comm, &topology);
    if (topology == MPI_CART) REAL(Cartdim_get)(comm, &count);
    if (topology == MPI_GRAPH) REAL(Graph_neighbors_count)(comm, own_rank(comm), &count);
    if (topology == MPI_DIST_GRAPH)
        REAL(Dist_graph_neighbors_count)(comm, &ignored, &count, &ignored);
    return topology == MPI_CART ? 2 * count : count;
}

#define COLLECTIVE_ONLY(name, parameters, arguments, needs, root, same_size, size)                \
    WRAP(name, BLOCKS, parameters, arguments, ({                                                  \
             const struct gate gate = pass_gate(self, comm, needs, root, same_size ? (size) : 0); \
             const int result = original arguments;                                               \
             after_gate(&gate);                                                                   \
             result;                                                                              \
         }), size)

/* A collective and its non-blocking twin, which only wakes those who wait for it. */
#define COLLECTIVE(name, twin, parameters, arguments, needs, root, same_size, size)               \
    COLLECTIVE_ONLY(name, parameters, arguments, needs, root, same_size, size)                    \
    WRAP(twin, POSTS, (UNPACK parameters, MPI_Request *request), (UNPACK arguments, request),     \
         THEN((UNPACK arguments, request), opened(self, 1, ANYONE, SENDING | RECEIVING)), size)
