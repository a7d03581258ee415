/* Low-power waiting for an unmodified MPI program: preloaded, it wraps the calls that block.
 * The headers beside this file are its parts, in the order in which they build on each other. */
#include "preload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include <mpi.h>

#include "real.h"

#include "node.h"
#include "threads.h"
#include "teams.h"
#include "peers.h"
#include "clock.h"
#include "waiting.h"
#include "gates.h"
#include "profile.h"
#include "wrap.h"
#include "requests.h"

#define FORM(name) name
#define Count int
#define Offset int
#include "collectives.h"
#include "messages.h"

#if MPI_VERSION >= 4
#undef FORM
#undef Count
#undef Offset
#define FORM(name) name##_c
#define Count MPI_Count
#define Offset MPI_Aint
#include "collectives.h"
#include "messages.h"
#endif

enum { PATIENCE_S = 30 };

static void read_policy(void) {
    const char *name = getenv("JOULEFRONT_WAIT") ?: POLICY_NAMES[LOWPOWER];
    while (policy < POLICIES && strcmp(name, POLICY_NAMES[policy])) policy++;
    if (policy == POLICIES) QUIT("JOULEFRONT_WAIT is '%s', not spin, lowpower or dvfs", name);
}

/* A rank that lacks this library never answers. */
static void await_everyone(MPI_Request *request) {
    const char *given = getenv("JOULEFRONT_WAIT_PATIENCE_S");
    const double patience = given && atof(given) > 0 ? atof(given) : PATIENCE_S;
    const nanoseconds start = now();
    for (int done; !REAL(Test)(request, &done, MPI_STATUS_IGNORE) && !done;) {
        const nanoseconds elapsed = now() - start;
        if (elapsed > patience * SECOND)
            ABORT("some ranks did not answer rank %d within %g s of MPI_Init. Every rank must run "
                  "under `joulefront lowpower`; if all do, raise JOULEFRONT_WAIT_PATIENCE_S",
                  world.rank, patience);
        elapsed < 20 * MS ? sched_yield() : usleep(100);
    }
}

static void agree_on_policy(void) {
    MPI_Request request;
    REAL(Comm_idup)(MPI_COMM_WORLD, &world.comm, &request);
    await_everyone(&request);
    int own[POLICIES] = {0}, ranks[POLICIES];
    own[policy] = 1;
    REAL(Iallreduce)(own, ranks, POLICIES, MPI_INT, MPI_SUM, world.comm, &request);
    await_everyone(&request);
    if (ranks[policy] == world.size) return;
    if (!world.rank)
        SAY("the ranks have differing policies (%d spin, %d lowpower, %d dvfs): give all the same",
            ranks[SPIN], ranks[LOWPOWER], ranks[DVFS]);
    REAL(Finalize)();
    _exit(BAD_INPUT);
}

static void start(void) {
    REAL(Comm_rank)(MPI_COMM_WORLD, &world.rank);
    REAL(Comm_size)(MPI_COMM_WORLD, &world.size);
    agree_on_policy();
    pthread_key_create(&thread_key, release_thread);
    if (policy != SPIN) {
        join_node();
        if (policy == DVFS) hold_clocks();
        REAL(Comm_create_keyval)(skip_copy, free_team, &team_key, NULL);
        /* Now, since it makes the ranks meet, which the program's first collective may not. */
        struct thread *self = adopt_thread();
        self->entered = now();
        choose_gate(self, team_of(self, MPI_COMM_WORLD), MPI_COMM_WORLD);
        self->asleep = self->slowed = 0;
    }
    began.wall = now();
    began.cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    running = true;
}

static void say_unfit(void *mpi) {
    static atomic_bool is_said;
    if (atomic_exchange(&is_said, true)) return;
    tell_witness();
    SAY("%s runs without the low-power library, which was built for another MPI (%s, MPI %d.%d) "
        "than it uses (%s). Start the program itself rather than a script, or use its own MPI's "
        "launcher", program_invocation_name, BUILT_FOR, MPI_VERSION, MPI_SUBVERSION, family_of(mpi));
}

/* Whether the library starts after this MPI_Init. It must be the outermost one, since another
 * tool's wrapper calls PMPI_Init, which is ours too. */
static bool prepare(const void *caller) {
    void *mpi = mpi_behind(next_definition("PMPI_Get_version", caller));
    if (began.is_starting || began.wall || !mpi) return false;
    if (!adopt(mpi)) return say_unfit(mpi), false;
    if (!began.pid) {
        began.pid = getpid();
        tell_witness();
        read_policy();
        if (policy == DVFS) start_guardian();
    }
    return began.is_starting = true;
}

static void start_if_initialized(int error) {
    int has_started = 0; /* it has not, if a serial stub answered the call */
    if (!error && !REAL(Initialized)(&has_started) && has_started) start();
    began.is_starting = false;
}

static void stop(void) {
    if (!atomic_exchange(&running, false)) return;
    write_profile(true);
    uint64_t calls = 0;
    for (int id = 0; id < MOST_CALLS; id++) calls += sum_over_threads(id).count;
    if (!calls && !world.rank)
        SAY("nothing was intercepted on rank 0: %s made no call that the library knows",
            program_invocation_name);
    if (policy != SPIN) { /* a rank that is done early would spin in MPI_Finalize */
        struct thread *self = this_thread ?: adopt_thread();
        self->address = stop;
        self->entered = now();
        team_of(self, MPI_COMM_WORLD)->gating = true;
        pass_gate(self, MPI_COMM_WORLD, EVERYONE, 0, 0);
        if (policy == DVFS) release_clocks();
        REAL(Comm_free)(&node.comm);
    }
    REAL(Comm_free)(&world.comm);
}

#define INIT(name, parameters, arguments)                                        \
    INTERPOSE(name, parameters) {                                                \
        const void *caller = PROGRAMS_ADDRESS;                                   \
        int(*init) parameters = required(next_definition(#name, caller), #name); \
        const bool outermost = prepare(caller);                                  \
        const int error = init arguments;                                        \
        if (outermost) start_if_initialized(error);                              \
        return error;                                                            \
    }

/* Another tool's wrapper that is linked to no MPI calls PMPI_Finalize, and we stop then. */
static int finalize(const char *name, const void *caller) {
    int (*next)(void) = required(next_definition(name, caller), name);
    if (running && mpi_behind(next) == mpi_library) stop();
    return next();
}

#define LIFETIME(prefix)                                                               \
    INIT(prefix##_Init, (int *argc, char ***argv), (argc, argv))                       \
    INIT(prefix##_Init_thread, (int *argc, char ***argv, int level, int *provided),    \
         (argc, argv, level, provided))                                                \
    INTERPOSE(prefix##_Finalize, (void)) {                                             \
        return finalize(#prefix "_Finalize", __builtin_return_address(0));             \
    }

LIFETIME(MPI)
LIFETIME(PMPI)

__attribute__((destructor)) static void at_exit(void) {
    say_if_unseen();
    if (began.pid != getpid()) return;
    if (running) write_profile(false);
    if (clocks.guardian) restore_all_clocks(); /* a launcher may kill the guardian next */
}
