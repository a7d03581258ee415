/* GCC's OpenMP runtime has no interface for tools, so its entry points are wrapped.
 *
 * All their arguments are integers or pointers, which lets one signature pass any of them on. */

#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i
#define SAME_WORDS a, b, c, d, e, f, g, h, i
typedef long (*entry_point)(void (*)(void *), void *, WORDS);

/* Modules of an interpreter may each bring a runtime of their own: `code` must get its own. */
static entry_point original(const struct binding **bindings, const char *name, const void *code) {
    const struct binding *binding = known_binding(bindings, code);
    return (binding ?: keep_binding(bindings, new_binding(name, code)))->function;
}

#define ORIGINAL(name, code) \
    ({ static const struct binding *bindings; original(&bindings, #name, code); })

struct region {
    void (*body)(void *), *data;
    struct worker *leader;
    atomic_bool has_team;
};

/* A barrier may be the body's last jump, and then its return address is ours. */
THREAD_LOCAL const void *present_body;
#define CALLER (present_body ? present_body : __builtin_return_address(0))
#define PLAIN(name, type) ((type)(void (*)(void))ORIGINAL(name, CALLER))

static void work_in(void *given) {
    struct region *region = given;
    struct worker *self = worker();
    const void *outer_body = present_body;
    if (self != region->leader && !region->has_team) region->has_team = true;
    present_body = (const void *)region->body;
    enter_work(self);
    region->body(region->data);
    leave_work(self);
    present_body = outer_body;
}

static void run_region(entry_point parallel, void (*body)(void *), void *data, WORDS) {
    struct region region = {body, data, worker(), false};
    const bool outermost = begin_region(region.leader);
    parallel(work_in, &region, SAME_WORDS);
    if (!outermost) return;
    region.leader->has_team = region.has_team;
    end_region(region.leader);
}

#define PARALLEL(name)                                                          \
    void name(void (*body)(void *), void *data, WORDS) {                        \
        run_region(ORIGINAL(name, (const void *)body), body, data, SAME_WORDS); \
    }

#define BARRIER(name)                                                    \
    void name(void) {                                                    \
        void (*barrier)(void) = PLAIN(name, void (*)(void));             \
        reach_barrier(worker());                                         \
        barrier();                                                       \
        resume_work(worker());                                           \
    }

#define CRITICAL(start, end)                                  \
    void start(void *name) {                                  \
        void (*lock)(void *) = PLAIN(start, void (*)(void *)); \
        pause_work(worker());                                 \
        lock(name);                                           \
        resume_work(worker());                                \
        begin_alone(worker());                                \
    }                                                         \
    void end(void *name) {                                    \
        end_alone(worker());                                  \
        PLAIN(end, void (*)(void *))(name);                   \
    }

bool GOMP_single_start(void) {
    const bool is_chosen = PLAIN(GOMP_single_start, bool (*)(void))();
    if (is_chosen) begin_alone(worker());
    return is_chosen;
}

#define TASK(name)                                                  \
    void name(void (*body)(void *), void *data, WORDS) {            \
        note_task();                                                \
        ORIGINAL(name, (const void *)body)(body, data, SAME_WORDS); \
    }

PARALLEL(GOMP_parallel)
PARALLEL(GOMP_parallel_sections)
PARALLEL(GOMP_parallel_loop_static)
PARALLEL(GOMP_parallel_loop_dynamic)
PARALLEL(GOMP_parallel_loop_guided)
PARALLEL(GOMP_parallel_loop_runtime)
PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic)
PARALLEL(GOMP_parallel_loop_nonmonotonic_guided)
PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime)
PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime)
BARRIER(GOMP_barrier)
BARRIER(GOMP_loop_end)
BARRIER(GOMP_sections_end)
CRITICAL(GOMP_critical_start, GOMP_critical_end)
CRITICAL(GOMP_critical_name_start, GOMP_critical_name_end)
TASK(GOMP_task)
TASK(GOMP_taskloop)
TASK(GOMP_taskloop_ull)
