/* The collectives: how each is prepared, called and checked. Rank 0 is the root.
   Only the call under test is MPI_*; all else is PMPI_*, which a profiling layer leaves alone. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    void *input, *output;
    int bytes;
    int seed; /* differs between batches, so that an old result cannot pass for a new one */
    int rank, ranks;
    int crowded; /* whether this node has more ranks than CPUs */
} Batch;

typedef struct {
    const char *name;
    void (*prepare)(const Batch *);
    void (*call)(const Batch *);
    bool (*check)(const Batch *); /* every rank calls it, and learns about its own part */
} Operation;

enum { ROOT = 0, TAG_SYNC = 1, TAG_LEFT = 2 };

/* From 1 to 251, a prime: data that is shifted by a power of two does not match. */
static int pattern(const Batch *b, int i)
{
    return 1 + (i + b->seed) % 251;
}

static void prepare_nothing(const Batch *b)
{
    (void)b;
}

static void call_barrier(const Batch *b)
{
    (void)b;
    MPI_Barrier(MPI_COMM_WORLD);
}

/* One rank comes late, and until then listens for word that another has left. No clocks are
   compared, so this holds across nodes. */
static bool check_barrier(const Batch *b)
{
    const int late = b->seed % b->ranks;
    if (b->rank != late) {
        call_barrier(b);
        PMPI_Send(NULL, 0, MPI_BYTE, late, TAG_LEFT, MPI_COMM_WORLD);
        return true;
    }
    int one_left = 0;
    for (const double end = PMPI_Wtime() + 2e-3; !one_left && PMPI_Wtime() < end;)
        PMPI_Iprobe(MPI_ANY_SOURCE, TAG_LEFT, MPI_COMM_WORLD, &one_left, MPI_STATUS_IGNORE);
    call_barrier(b);
    for (int other = 1; other < b->ranks; other++)
        PMPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAG_LEFT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return !one_left;
}

static void prepare_bcast(const Batch *b)
{
    unsigned char *message = b->output;
    for (int i = 0; i < b->bytes; i++)
        message[i] = b->rank == ROOT ? pattern(b, i) : 0;
}

static void call_bcast(const Batch *b)
{
    MPI_Bcast(b->output, b->bytes, MPI_BYTE, ROOT, MPI_COMM_WORLD);
}

static bool check_bcast(const Batch *b)
{
    const unsigned char *message = b->output;
    bool right = true;
    for (int i = 0; i < b->bytes; i++)
        right &= message[i] == pattern(b, i);
    return right;
}

static int doubles(const Batch *b)
{
    return b->bytes / sizeof(double);
}

/* Rank r gives r + 1 times the pattern: whole numbers, whose sum is exact in any order. */
static void prepare_sum(const Batch *b)
{
    double *terms = b->input;
    for (int i = 0; i < doubles(b); i++)
        terms[i] = (b->rank + 1.0) * pattern(b, i);
    memset(b->output, 0, b->bytes);
}

static bool holds_multiple(const Batch *b, const double *values, double factor)
{
    bool right = true;
    for (int i = 0; i < doubles(b); i++)
        right &= values[i] == factor * pattern(b, i);
    return right;
}

static void call_allreduce(const Batch *b)
{
    MPI_Allreduce(b->input, b->output, doubles(b), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static bool check_allreduce(const Batch *b)
{
    return holds_multiple(b, b->input, b->rank + 1.0) &&
           holds_multiple(b, b->output, b->ranks * (b->ranks + 1.0) / 2);
}

static void call_reduce(const Batch *b)
{
    MPI_Reduce(b->input, b->output, doubles(b), MPI_DOUBLE, MPI_SUM, ROOT, MPI_COMM_WORLD);
}

static bool check_reduce(const Batch *b)
{
    return b->rank == ROOT ? check_allreduce(b) : holds_multiple(b, b->input, b->rank + 1.0);
}

static const Operation OPERATIONS[] = {
    {"barrier", prepare_nothing, call_barrier, check_barrier},
    {"bcast", prepare_bcast, call_bcast, check_bcast},
    {"reduce", prepare_sum, call_reduce, check_reduce},
    {"allreduce", prepare_sum, call_allreduce, check_allreduce},
};
