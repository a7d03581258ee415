/* What the ranks of one node share: a bell each, and counters of arrivals at collectives. */

enum { COUNTERS = 256, CACHE_LINE = 64, MOST_CPUS = 16384 };

/* The low bits of a bell say whose rings its sleepers want. The high bits count the rings. */
enum {
    BY_NAME = 1,
    AT_GATE = 2,
    SENDING = 4,
    RECEIVING = 8,
    ONE_RING = 16,
    LISTENING = ONE_RING - 1,
};

/* A peer is the place of a rank on this node, or one of these. */
enum { REMOTE = -1, ANYONE = -2, NOBODY = -3 };

struct counter {
    alignas(CACHE_LINE) _Atomic uint64_t arrivals;
};

struct shared {
    alignas(CACHE_LINE) _Atomic int sleepers;
    struct {
        alignas(CACHE_LINE) _Atomic uint32_t bell;
        struct counter counters[COUNTERS];
    } ranks[];
};

typedef struct {
    unsigned long words[MOST_CPUS / LONG_BIT];
} cpu_mask;

static struct {
    int rank, size;
    MPI_Comm comm; /* our own, since collectives on the program's can change its results */
} world;

static struct {
    int rank, size;
    MPI_Comm comm;
    int *place_of; /* by rank in the world */
    cpu_mask own_cpus, all_cpus;
    bool crowded, cpus_overlap;
    struct shared *shared;
} node;

static bool has_cpu(const cpu_mask *mask, int cpu) {
    return CPU_ISSET_S(cpu, sizeof *mask, (const cpu_set_t *)mask);
}

static void compare_cpus(void) {
    sched_getaffinity(0, sizeof(cpu_mask), (cpu_set_t *)&node.own_cpus);
    REAL(Allreduce)(&node.own_cpus, &node.all_cpus, sizeof(cpu_mask), MPI_BYTE, MPI_BOR, node.comm);
    int claimed = CPU_COUNT_S(sizeof(cpu_mask), (cpu_set_t *)&node.own_cpus);
    REAL(Allreduce)(MPI_IN_PLACE, &claimed, 1, MPI_INT, MPI_SUM, node.comm);
    const int cpus = CPU_COUNT_S(sizeof(cpu_mask), (cpu_set_t *)&node.all_cpus);
    node.crowded = node.size > cpus;
    node.cpus_overlap = claimed > cpus;
}

static void map_shared(void) {
    const size_t size = sizeof *node.shared + node.size * sizeof *node.shared->ranks;
    char name[64];
    snprintf(name, sizeof name, "/joulefront-%d-%" PRId64, getpid(), now());
    int file = -1;
    if (!node.rank) {
        file = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (file < 0 || (errno = posix_fallocate(file, 0, size))) {
            const int cause = errno;
            shm_unlink(name);
            ABORT("cannot make %zu bytes of shared memory in /dev/shm: %s", size, strerror(cause));
        }
    }
    REAL(Bcast)(name, sizeof name, MPI_CHAR, 0, node.comm);
    if (node.rank) file = shm_open(name, O_RDWR, 0);
    if (file >= 0) node.shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    const int cause = errno;
    REAL(Barrier)(node.comm);
    if (!node.rank) shm_unlink(name);
    if (file < 0 || node.shared == MAP_FAILED)
        ABORT("the ranks of this node cannot share /dev/shm: %s", strerror(cause));
    close(file);
}

static void join_node(void) {
    REAL(Comm_split_type)(world.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node.comm);
    REAL(Comm_rank)(node.comm, &node.rank);
    REAL(Comm_size)(node.comm, &node.size);
    int *members = zeroed(node.size, sizeof *members);
    REAL(Allgather)(&world.rank, 1, MPI_INT, members, 1, MPI_INT, node.comm);
    node.place_of = zeroed(world.size, sizeof *node.place_of);
    for (int rank = 0; rank < world.size; rank++) node.place_of[rank] = REMOTE;
    for (int place = 0; place < node.size; place++) node.place_of[members[place]] = place;
    free(members);
    compare_cpus();
    map_shared();
}

/* A sleeper listens and then polls; a ringer acts and then looks. With a fence on both sides, one
 * of the two sees the other. */
static inline bool anyone_asleep(void) {
    atomic_thread_fence(memory_order_seq_cst);
    return atomic_load_explicit(&node.shared->sleepers, memory_order_relaxed);
}

static uint32_t start_listening(uint32_t reasons) {
    const uint32_t bell = atomic_fetch_or(&node.shared->ranks[node.rank].bell, reasons) | reasons;
    atomic_fetch_add(&node.shared->sleepers, 1);
    atomic_thread_fence(memory_order_seq_cst);
    return bell;
}

static void stop_listening(void) { atomic_fetch_sub(&node.shared->sleepers, 1); }

/* Whether the bell has rung since `start_listening` returned `heard`. */
static bool sleep_on_bell(uint32_t heard, nanoseconds longest) {
    _Atomic uint32_t *bell = &node.shared->ranks[node.rank].bell;
    const struct timespec timeout = {longest / SECOND, longest % SECOND};
    const int programs_errno = errno;
    syscall(SYS_futex, bell, FUTEX_WAIT, heard, &timeout, NULL, 0);
    errno = programs_errno;
    return (atomic_load(bell) ^ heard) & ~LISTENING;
}

/* Whether that woke a thread. Of many ringers, only the first pays for the system call. */
static bool ring(int place, uint32_t reasons) {
    _Atomic uint32_t *bell = &node.shared->ranks[place].bell;
    for (uint32_t seen = atomic_load(bell); seen & reasons;)
        if (atomic_compare_exchange_weak(bell, &seen, (seen & ~LISTENING) + ONE_RING))
            return syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0) > 0;
    return false;
}
