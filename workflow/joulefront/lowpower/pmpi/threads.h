/* Each thread's tallies and memory of its waits. Threads share none of it, so they take no lock. */

enum { MOST_CALLS = 160, SITE_BITS = 9, HISTORY = 4, USUAL_OVERSLEEP = 100 * US };

enum kind {
    BLOCKS,
    POSTS,
    POLLS, /* counted but not timed: two readings of the clock would double its cost */
};

struct tally {
    const char *name;
    enum kind kind;
    uint64_t count, bytes;
    nanoseconds time;
};

struct site {
    uint64_t key;
    nanoseconds waits[HISTORY];
    unsigned seen;
    /* For a collective that has blocked on ranks whose data it does not need: */
    nanoseconds blocked;
    unsigned gates_left, distrust;
};

struct thread {
    struct thread *next;
    atomic_bool in_use;
    bool inside;
    const void *address, *previous_address;
    nanoseconds entered;

    nanoseconds asleep, slowed;
    nanoseconds lately, waited; /* the start of the recent past, and the time waited in it */
    nanoseconds oversleep;   /* how late the timer wakes us, nine times in ten at most */
    nanoseconds awake_until; /* we have woken a rank, and it may need our answer */
    uint64_t posts, *last_post; /* by peer - ANYONE */
    int open_requests;          /* an estimate */

    MPI_Comm last_comm;
    struct team *last_team;
    unsigned last_generation;

    struct tally tallies[MOST_CALLS];
    struct site sites[1 << SITE_BITS];
};

static enum { SPIN, LOWPOWER, DVFS, POLICIES } policy;
static const char *const POLICY_NAMES[] = {"spin", "lowpower", "dvfs"};

static atomic_bool running; /* between MPI_Init and MPI_Finalize */
static struct thread *_Atomic threads;
static pthread_key_t thread_key;
static __thread struct thread *this_thread __attribute__((tls_model("initial-exec")));

static void release_thread(void *thread) {
    this_thread = NULL;
    atomic_store(&((struct thread *)thread)->in_use, false);
}

/* A new thread carries on with the record of one that has ended. */
static struct thread *adopt_thread(void) {
    struct thread *self = threads;
    while (self && atomic_exchange(&self->in_use, true)) self = self->next;
    if (!self) {
        self = zeroed(1, sizeof *self);
        self->in_use = true;
        self->lately = now();
        self->oversleep = USUAL_OVERSLEEP;
        self->last_post = zeroed(node.size - ANYONE, sizeof *self->last_post);
        self->next = threads;
        while (!atomic_compare_exchange_weak(&threads, &self->next, self)) continue;
    }
    pthread_setspecific(thread_key, self);
    return this_thread = self;
}

/* NULL for a call to leave alone, such as one that MPI makes on behalf of another. */
static struct thread *enter(const void *address, enum kind kind) {
    if (!atomic_load_explicit(&running, memory_order_acquire)) return NULL;
    struct thread *self = this_thread ?: adopt_thread();
    if (self->inside) return NULL;
    self->inside = true;
    if (kind != POLLS) {
        self->previous_address = self->address;
        self->address = address;
        self->entered = now();
    }
    return self;
}

static void leave(struct thread *self, int id, const char *name, enum kind kind, uint64_t bytes) {
    struct tally *tally = &self->tallies[id];
    tally->name = name;
    tally->kind = kind;
    tally->count++;
    tally->bytes += bytes;
    if (kind != POLLS) tally->time += now() - self->entered;
    self->inside = false;
}

/* In Fortran and Python all calls of one name come from one address, so the call before and the
 * peer tell the sites apart too. */
static struct site *this_site(struct thread *self, int peer) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    const uint64_t key =
        (((uintptr_t)self->address * odd + (uintptr_t)self->previous_address) * odd + peer) * odd;
    struct site *site = &self->sites[key >> (64 - SITE_BITS)];
    if (site->key != key) *site = (struct site){.key = key};
    return site;
}

static void remember(struct site *site, nanoseconds wait) {
    if (!site->seen)
        for (int i = 0; i < HISTORY; i++) site->waits[i] = wait;
    site->waits[site->seen++ % HISTORY] = wait;
}
