/* Each thread's time at work in OpenMP's parallel regions.
 *
 * CPU time cannot tell it: a thread that waits for its team spins for milliseconds. */

struct worker {
    struct worker *next;
    long tid;
    int depth;                      /* of the regions that it works in */
    bool leads, has_team;           /* it began the outermost region; others have joined */
    long long since, work_ns;       /* `since` is 0 while it waits */
    long long alone_since, alone_ns; /* in `single` and `critical` */
    long long began, earlier_work_ns, parallel_ns, regions; /* of the regions that it leads */
} __attribute__((aligned(128)));

static struct worker *_Atomic workers;
static atomic_bool has_tasks; /* they run inside barriers, so waiting is not what it seems */
THREAD_LOCAL struct worker *own_worker;

static struct worker *worker(void) {
    if (own_worker) return own_worker;
    struct worker *made = aligned_alloc(_Alignof(struct worker), sizeof *made);
    if (!made) abort();
    *made = (struct worker){.next = workers, .tid = syscall(SYS_gettid)};
    while (!atomic_compare_exchange_weak(&workers, &made->next, made)) continue;
    return own_worker = made;
}

static void forget_regions(void) {
    workers = own_worker = NULL;
}

static void begin_alone(struct worker *self) {
    if (self->depth && !self->alone_since) self->alone_since = read_clock(CLOCK_MONOTONIC);
}

static void end_alone(struct worker *self) {
    if (self->alone_since) self->alone_ns += read_clock(CLOCK_MONOTONIC) - self->alone_since;
    self->alone_since = 0;
}

static void pause_work(struct worker *self) {
    end_alone(self);
    if (self->since) self->work_ns += read_clock(CLOCK_MONOTONIC) - self->since;
    self->since = 0;
}

/* A barrier costs what a new region does, and counts as one. */
static void reach_barrier(struct worker *self) {
    pause_work(self);
    self->regions += self->leads;
}

static void resume_work(struct worker *self) {
    if (self->depth && !self->since) self->since = read_clock(CLOCK_MONOTONIC);
}

static void enter_work(struct worker *self) {
    self->depth++;
    resume_work(self);
}

static void leave_work(struct worker *self) {
    if (self->depth && !--self->depth) pause_work(self);
}

/* Whether the region is the outermost, and so must be ended. */
static bool begin_region(struct worker *self) {
    if (self->leads || self->depth) return false;
    self->leads = true;
    self->has_team = false;
    self->earlier_work_ns = self->work_ns;
    self->began = read_clock(CLOCK_MONOTONIC);
    return true;
}

/* A region that one thread ran alone is serial work. */
static void end_region(struct worker *self) {
    self->leads = false;
    if (!self->has_team) {
        self->work_ns = self->earlier_work_ns;
        return;
    }
    self->parallel_ns += read_clock(CLOCK_MONOTONIC) - self->began;
    self->regions++;
}

static void note_task(void) {
    if (!has_tasks) has_tasks = true;
}
