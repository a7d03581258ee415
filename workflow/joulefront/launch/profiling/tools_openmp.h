/* The runtimes of LLVM, Intel and others call a tool, by OpenMP 5's interface. GCC has no header
 * for it, so the few numbers and types that we use are spelled out. */

enum { PARALLEL_BEGIN = 3, PARALLEL_END, TASK_CREATE, IMPLICIT_TASK = 7, SYNC_REGION_WAIT = 16 };
enum { MUTEX_RELEASED = 17, WORK = 20, MUTEX_ACQUIRE = 26, MUTEX_ACQUIRED };
enum { SINGLE_EXECUTOR = 3, CRITICAL_MUTEX = 5, SCOPE_BEGIN = 1, INITIAL_TASK = 1, EXPLICIT_TASK = 4 };

#define UNUSED __attribute__((unused))
typedef void (*callback)(void);

static void on_parallel_begin(UNUSED void *task, UNUSED void *frame, uint64_t *is_outermost) {
    *is_outermost = begin_region(worker());
}

static void on_parallel_end(const uint64_t *is_outermost) {
    if (*is_outermost) end_region(worker());
}

static void on_implicit_task(int endpoint, UNUSED void *region, UNUSED void *task, unsigned team,
                             UNUSED unsigned index, int flags) {
    struct worker *self = worker();
    if (flags & INITIAL_TASK) return;
    if (endpoint != SCOPE_BEGIN) return leave_work(self);
    self->has_team |= team > 1;
    enter_work(self);
}

static void on_wait(UNUSED int kind, int endpoint) {
    (endpoint == SCOPE_BEGIN ? reach_barrier : resume_work)(worker());
}

static void on_work(int kind, int endpoint) {
    if (kind == SINGLE_EXECUTOR) (endpoint == SCOPE_BEGIN ? begin_alone : end_alone)(worker());
}

static void on_acquire(int kind) {
    if (kind == CRITICAL_MUTEX) pause_work(worker());
}

static void on_acquired(int kind) {
    if (kind != CRITICAL_MUTEX) return;
    resume_work(worker());
    begin_alone(worker());
}

static void on_released(int kind) {
    if (kind == CRITICAL_MUTEX) end_alone(worker());
}

static void on_task(UNUSED void *parent, UNUSED void *frame, UNUSED void *task, int flags) {
    if (flags & EXPLICIT_TASK) note_task();
}

static int initialize_tool(callback (*lookup)(const char *)) {
    int (*set)(int, callback) = (int (*)(int, callback))lookup("ompt_set_callback");
    set(PARALLEL_BEGIN, (callback)on_parallel_begin);
    set(PARALLEL_END, (callback)on_parallel_end);
    set(IMPLICIT_TASK, (callback)on_implicit_task);
    set(SYNC_REGION_WAIT, (callback)on_wait);
    set(WORK, (callback)on_work);
    set(MUTEX_ACQUIRE, (callback)on_acquire);
    set(MUTEX_ACQUIRED, (callback)on_acquired);
    set(MUTEX_RELEASED, (callback)on_released);
    set(TASK_CREATE, (callback)on_task);
    return 1;
}

static void finalize_tool(void) {}

/* A runtime takes one tool only, and the user's own comes first. Under ThreadSanitizer, LLVM's
 * runtime loads one that prevents false reports. */
void *ompt_start_tool(unsigned version, const char *runtime) {
    void *(*next)(unsigned, const char *) = dlsym(RTLD_NEXT, "ompt_start_tool");
    void *users = next ? next(version, runtime) : NULL;
    const char *named = getenv("OMP_TOOL_LIBRARIES");
    if (users || (named && *named) || definer_of("__tsan_init", NULL)) return users;
    static struct {
        callback initialize, finalize;
        uint64_t data;
    } tool = {(callback)initialize_tool, finalize_tool, 0};
    return &tool;
}
