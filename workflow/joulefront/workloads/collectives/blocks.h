/* The collectives that move one block of `bytes` between each pair of ranks that take part. */
#pragma once

#include "batch.h"

static char *block(const Batch *b, void *buffer, int rank)
{
    return (char *)buffer + (size_t)rank * b->bytes;
}

/* A block's data tells its sender and its receiver. */
static int route(int from, int to)
{
    return from + 16 * to;
}

static void clear_blocks(const Batch *b, void *buffer)
{
    memset(buffer, 0, (size_t)b->ranks * b->bytes);
}

static void address_blocks(const Batch *b)
{
    for (int to = 0; to < b->ranks; to++)
        fill(b, block(b, b->input, to), route(b->rank, to));
}

static bool holds_all_sent_to(const Batch *b, int to)
{
    bool right = true;
    for (int from = 0; from < b->ranks; from++)
        right &= holds(b, block(b, b->output, from), route(from, to));
    return right;
}

static void prepare_gather(const Batch *b)
{
    fill(b, b->input, route(b->rank, ROOT));
    clear_blocks(b, b->output);
}

static void call_gather(const Batch *b)
{
    MPI_Gather(b->input, b->bytes, MPI_BYTE, b->output, b->bytes, MPI_BYTE, ROOT, MPI_COMM_WORLD);
}

static void call_allgather(const Batch *b)
{
    MPI_Allgather(b->input, b->bytes, MPI_BYTE, b->output, b->bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void emulate_allgather(const Batch *b)
{
    call_gather(b);
    MPI_Bcast(b->output, b->ranks * b->bytes, MPI_BYTE, ROOT, MPI_COMM_WORLD);
}

static bool check_allgather(const Batch *b)
{
    return holds_all_sent_to(b, ROOT);
}

static bool check_gather(const Batch *b)
{
    return b->rank == ROOT ? check_allgather(b) : holds(b, b->input, route(b->rank, ROOT));
}

static void prepare_scatter(const Batch *b)
{
    if (b->rank == ROOT)
        address_blocks(b);
    else
        clear_blocks(b, b->input);
    memset(b->output, 0, b->bytes);
}

static void call_scatter(const Batch *b)
{
    MPI_Scatter(b->input, b->bytes, MPI_BYTE, b->output, b->bytes, MPI_BYTE, ROOT, MPI_COMM_WORLD);
}

static void emulate_scatter(const Batch *b)
{
    MPI_Bcast(b->input, b->ranks * b->bytes, MPI_BYTE, ROOT, MPI_COMM_WORLD);
    memcpy(b->output, block(b, b->input, b->rank), b->bytes);
}

static bool check_scatter(const Batch *b)
{
    return holds(b, b->output, route(ROOT, b->rank));
}

static void prepare_alltoall(const Batch *b)
{
    address_blocks(b);
    clear_blocks(b, b->output);
}

static void call_alltoall(const Batch *b)
{
    MPI_Alltoall(b->input, b->bytes, MPI_BYTE, b->output, b->bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void emulate_alltoall(const Batch *b)
{
    for (int from = 0; from < b->ranks; from++)
        MPI_Scatter(b->input, b->bytes, MPI_BYTE, block(b, b->output, from), b->bytes, MPI_BYTE,
                    from, MPI_COMM_WORLD);
}

static bool check_alltoall(const Batch *b)
{
    return holds_all_sent_to(b, b->rank);
}
