/* Ranks that work and then communicate; all but the last wait for it.
 *
 *   waits PATTERN:WORK_US:LATE_US:ROUNDS[:random]...
 *
 * The last rank works LATE_US longer; with `random`, 0 to twice that. For each argument rank 0
 * prints the median and mean time of a round in us, its own share of a core, the median time from
 * the last rank's arrival to its own departure in us, and all ranks' CPU-seconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WARM_UP = 2, LARGE = 256 << 10 };
static int rank, last;
static char out[LARGE], in[LARGE];

static double us(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return 1e6 * time.tv_sec + 1e-3 * time.tv_nsec;
}

static void work(double length) {
    if (length > 0)
        for (const double end = us(CLOCK_MONOTONIC) + length; us(CLOCK_MONOTONIC) < end;) continue;
}

#define WORLD MPI_COMM_WORLD
static void barrier(void) { MPI_Barrier(WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD); }
static void bcast(void) { MPI_Bcast(out, 8, MPI_BYTE, last, WORLD); }
static void reduce(void) { MPI_Reduce(out, in, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD); }
static void large_bcast(void) { MPI_Bcast(out, LARGE, MPI_BYTE, 0, WORLD); }

static void recv(void) {
    if (rank == last) MPI_Send(out, 8, MPI_BYTE, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(in, 8, MPI_BYTE, last, 0, WORLD, MPI_STATUS_IGNORE);
}

static void large_send(void) {
    if (rank == 0) MPI_Ssend(out, LARGE, MPI_BYTE, last, 0, WORLD);
    if (rank == last) MPI_Recv(in, LARGE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void sendrecv(void) {
    const int peer = last - rank;
    MPI_Sendrecv(out, 8, MPI_BYTE, peer, 0, in, 8, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void waitall(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, 8, MPI_BYTE, last - rank, 0, WORLD, &requests[0]);
    MPI_Isend(out, 8, MPI_BYTE, last - rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

#define PATTERN(name) {#name, name}
static const struct {
    const char *name;
    void (*call)(void);
} PATTERNS[] = {PATTERN(barrier),    PATTERN(allreduce),   PATTERN(bcast),
                PATTERN(reduce),     PATTERN(large_bcast), PATTERN(recv),
                PATTERN(large_send), PATTERN(sendrecv),    PATTERN(waitall)};

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

static void measure(void (*call)(void), double common, double late, int rounds, int at_random) {
    double *arrived = calloc(rounds, sizeof *arrived), *left = calloc(rounds, sizeof *left);
    double start = 0, cpu = 0;
    srand48(1);
    MPI_Barrier(WORLD);
    for (int round = -WARM_UP; round < rounds; round++) {
        if (!round) start = us(CLOCK_MONOTONIC), cpu = us(CLOCK_PROCESS_CPUTIME_ID);
        work(common + (rank == last) * late * (at_random ? 2 * drand48() : 1));
        if (round >= 0) arrived[round] = us(CLOCK_MONOTONIC);
        call();
        if (round >= 0) left[round] = us(CLOCK_MONOTONIC);
    }
    cpu = us(CLOCK_PROCESS_CPUTIME_ID) - cpu;
    const double wall = left[rounds - 1] - start;
    double all_cpu, longest; /* a rank that starts its clock late sees too short a time */
    MPI_Reduce(&wall, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, WORLD);
    MPI_Reduce(&cpu, &all_cpu, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    MPI_Bcast(arrived, rounds, MPI_DOUBLE, last, WORLD);
    for (int round = rounds; round--;) {
        arrived[round] = left[round] - arrived[round];
        left[round] -= round ? left[round - 1] : start;
    }
    if (!rank)
        printf("%g %g %g %g %g\n", median(left, rounds), longest / rounds, cpu / wall,
               median(arrived, rounds), 1e-6 * all_cpu);
    free(arrived);
    free(left);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &last);
    last--;
    for (char **argument = argv + 1; *argument; argument++) {
        char name[32];
        double common, late;
        int rounds;
        if (sscanf(*argument, "%31[^:]:%lf:%lf:%d", name, &common, &late, &rounds) != 4) return 2;
        for (size_t i = 0; i < sizeof PATTERNS / sizeof *PATTERNS; i++)
            if (!strcmp(name, PATTERNS[i].name))
                measure(PATTERNS[i].call, common, late, rounds, !!strstr(*argument, ":random"));
    }
    return MPI_Finalize();
}
