/* planted FAULT SECONDS [SHARE]: a hybrid program with one fault, or with none.
 *
 * Work is a stretch of CPU time, so that it is the same on a slow core as on a quick one. */
#define _GNU_SOURCE
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifndef WITHOUT_MPI
#include <mpi.h>
#endif

enum { STEPS = 100 };
static const char *fault;
static int rank, ranks = 1;

static int is(const char *name) { return !strcmp(fault, name); }

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void work(double seconds) {
    for (const double end = now(CLOCK_THREAD_CPUTIME_ID) + seconds; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 5000; i++) continue;
}

static void synchronise(void) {
#ifndef WITHOUT_MPI
    double sum = 1;
    if (is("root")) MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int i = 0; is("flood") && i < 8000; i++)
        MPI_Sendrecv_replace(&sum, 1, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0, found; is("turns") && i < 500; i++) /* polls are no flood of messages */
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
}

static void step(int number, double seconds, double share) {
    if (is("serial") || (is("root") && !rank) || is("repeated")) work(share * seconds);
    if (is("serial") || is("root") || is("repeated")) seconds *= 1 - share;
    if (is("repeated")) seconds /= ranks;
    if (is("imbalance") && !rank) seconds *= share;
    if (is("turns") && number % 2 == rank) seconds *= share;
    if (is("flood")) seconds /= 4;
    if (is("single") || is("critical")) {
#pragma omp parallel
        if (is("single")) {
#pragma omp single
            work(seconds);
        } else {
#pragma omp critical
            work(seconds / 2);
        }
        return;
    }
    if (is("tasks")) {
#pragma omp parallel
#pragma omp single
        for (int i = 0; i < 8; i++)
#pragma omp task
            work(seconds / 4);
        return;
    }
#pragma omp parallel
    {
        work(is("uneven") && omp_get_thread_num() ? share * seconds : seconds);
#pragma omp barrier
    }
}

int main(int argc, char **argv) {
#ifndef WITHOUT_MPI
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
    fault = argv[1];
    const double seconds = atof(argv[2]), share = argc > 3 ? atof(argv[3]) : 0.5;
    for (int number = 0; number < STEPS; number++) {
        step(number, seconds / STEPS, share);
        synchronise();
    }
#ifndef WITHOUT_MPI
    MPI_Finalize();
#endif
    return 0;
}
