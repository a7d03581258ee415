/* Time single calls of a collective, with no Python between them. */
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "operations.h"

/* Whether this library shares its MPI with the caller, whose MPI_COMM_WORLD is `world`. */
bool shares_mpi(uintptr_t world)
{
    int initialized = 0;
    if ((uintptr_t)MPI_COMM_WORLD == world)
        PMPI_Initialized(&initialized);
    return initialized;
}

static int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Spinning on a CPU that the awaited rank needs would cost a whole time slice. */
static void await(const Batch *b, MPI_Request *request)
{
    int done = !b->crowded;
    while (!done) {
        PMPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (!done)
            sched_yield();
    }
    PMPI_Wait(request, MPI_STATUS_IGNORE);
}

/* A dissemination barrier, the same on every MPI. Returns whether any rank raised its flag. */
static bool synchronise(const Batch *b, char flag)
{
    for (int distance = 1; distance < b->ranks; distance *= 2) {
        const int to = (b->rank + distance) % b->ranks;
        const int from = (b->rank - distance + b->ranks) % b->ranks;
        char theirs;
        MPI_Request arrival;
        PMPI_Irecv(&theirs, 1, MPI_CHAR, from, TAG_SYNC, MPI_COMM_WORLD, &arrival);
        PMPI_Send(&flag, 1, MPI_CHAR, to, TAG_SYNC, MPI_COMM_WORLD);
        await(b, &arrival);
        flag |= theirs;
    }
    return flag;
}

static const Operation *named(const char *name)
{
    for (size_t i = 0; i < sizeof OPERATIONS / sizeof *OPERATIONS; i++)
        if (!strcmp(OPERATIONS[i].name, name))
            return OPERATIONS + i;
    abort();
}

void prepare(const char *name, const Batch *b)
{
    named(name)->prepare(b);
}

/* Whether this rank's result is right. */
bool check(const char *name, const Batch *b)
{
    return named(name)->check(b);
}

/* Calls the named operation until `seconds` have passed on any rank, but `least` to `most` times.
   Returns the number of calls, with the slowest rank's time for each in `times_us`. */
int time_calls(const char *name, const Batch *b, double seconds, int least, int most,
               double *times_us)
{
    void (*const call)(const Batch *) = b->emulated ? named(name)->emulate : named(name)->call;
    int calls = 0;
    int64_t end = now_ns();
    const int64_t deadline = end + (int64_t)(seconds * 1e9);
    while (calls < most && !synchronise(b, calls >= least && end > deadline)) {
        const int64_t start = now_ns();
        call(b);
        end = now_ns();
        times_us[calls++] = (end - start) / 1e3;
    }
    MPI_Request slowest;
    PMPI_Iallreduce(MPI_IN_PLACE, times_us, calls, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &slowest);
    await(b, &slowest);
    return calls;
}

/* One call for each delay, for which the late rank is busy beforehand. The ranks meet only in MPI_*
   calls, so that a profiling layer sees all their waiting. */
void call_late(const char *name, const Batch *b, int calls, const double *delays_s)
{
    const Operation *operation = named(name);
    const bool is_late = b->rank == (operation->late == ROOT_IS_LATE ? ROOT : b->ranks - 1);
    for (int i = 0; i < calls; i++) {
        if (is_late && delays_s[i] > 0)
            for (const int64_t end = now_ns() + (int64_t)(delays_s[i] * 1e9); now_ns() < end;)
                continue;
        operation->call(b);
    }
    MPI_Barrier(MPI_COMM_WORLD); /* a rank that only sends may have run ahead */
}

/* What reading the clock adds to each time. */
double timer_us(void)
{
    enum { READINGS = 100 };
    int64_t least = INT64_MAX;
    for (int trial = 0; trial < 10; trial++) {
        const int64_t start = now_ns();
        int64_t end = start;
        for (int i = 0; i < READINGS; i++)
            end = now_ns();
        least = end - start < least ? end - start : least;
    }
    return least / 1e3 / READINGS;
}
