/* The collectives: how each is prepared, called, emulated and checked. Rank 0 is the root.
   Only the call under test is MPI_*; all else is PMPI_*, which a profiling layer leaves alone. */
#pragma once

#include "batch.h"
#include "blocks.h"

typedef struct {
    const char *name;
    void (*prepare)(const Batch *);
    void (*call)(const Batch *);
    void (*emulate)(const Batch *); /* the same result from other collectives */
    bool (*check)(const Batch *);   /* every rank calls it, and learns about its own part */
    enum { LAST_IS_LATE, ROOT_IS_LATE } late; /* under imbalance: one whose data others need */
} Operation;

static void prepare_nothing(const Batch *b)
{
    (void)b;
}

static void call_barrier(const Batch *b)
{
    (void)b;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void emulate_barrier(const Batch *b)
{
    MPI_Allreduce(b->input, b->output, 1, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
}

/* One rank comes late, and until then listens for word that another has left. No clocks are
   compared, so this holds across nodes. */
static bool check_barrier(const Batch *b)
{
    void (*const barrier)(const Batch *) = b->emulated ? emulate_barrier : call_barrier;
    const int late = b->seed % b->ranks;
    if (b->rank != late) {
        barrier(b);
        PMPI_Send(NULL, 0, MPI_BYTE, late, TAG_LEFT, MPI_COMM_WORLD);
        return true;
    }
    int one_left = 0;
    for (const double end = PMPI_Wtime() + 2e-3; !one_left && PMPI_Wtime() < end;)
        PMPI_Iprobe(MPI_ANY_SOURCE, TAG_LEFT, MPI_COMM_WORLD, &one_left, MPI_STATUS_IGNORE);
    barrier(b);
    for (int other = 1; other < b->ranks; other++)
        PMPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAG_LEFT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return !one_left;
}

static void prepare_bcast(const Batch *b)
{
    if (b->rank == ROOT)
        fill(b, b->output, 0);
    else
        memset(b->output, 0, b->bytes);
}

static void call_bcast(const Batch *b)
{
    MPI_Bcast(b->output, b->bytes, MPI_BYTE, ROOT, MPI_COMM_WORLD);
}

static void emulate_bcast(const Batch *b)
{
    int counts[b->ranks], starts[b->ranks];
    for (long r = 0; r < b->ranks; r++) {
        starts[r] = b->bytes * r / b->ranks;
        counts[r] = b->bytes * (r + 1) / b->ranks - starts[r];
    }
    void *own = b->rank == ROOT ? MPI_IN_PLACE : (char *)b->output + starts[b->rank];
    MPI_Scatterv(b->output, counts, starts, MPI_BYTE, own, counts[b->rank], MPI_BYTE, ROOT,
                 MPI_COMM_WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, b->output, counts, starts, MPI_BYTE, MPI_COMM_WORLD);
}

static bool check_bcast(const Batch *b)
{
    return holds(b, b->output, 0);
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

static void emulate_allreduce(const Batch *b)
{
    call_reduce(b);
    MPI_Bcast(b->output, doubles(b), MPI_DOUBLE, ROOT, MPI_COMM_WORLD);
}

static const Operation OPERATIONS[] = {
    {"barrier", prepare_nothing, call_barrier, emulate_barrier, check_barrier, LAST_IS_LATE},
    {"bcast", prepare_bcast, call_bcast, emulate_bcast, check_bcast, ROOT_IS_LATE},
    {"reduce", prepare_sum, call_reduce, call_allreduce, check_reduce, LAST_IS_LATE},
    {"allreduce", prepare_sum, call_allreduce, emulate_allreduce, check_allreduce, LAST_IS_LATE},
    {"gather", prepare_gather, call_gather, call_allgather, check_gather, LAST_IS_LATE},
    {"allgather", prepare_gather, call_allgather, emulate_allgather, check_allgather, LAST_IS_LATE},
    {"scatter", prepare_scatter, call_scatter, emulate_scatter, check_scatter, ROOT_IS_LATE},
    {"alltoall", prepare_alltoall, call_alltoall, emulate_alltoall, check_alltoall, LAST_IS_LATE},
};
