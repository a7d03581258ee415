/* Some calls of one collective, and the data that they move. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    void *input, *output;
    int bytes;
    int emulated;
    int seed; /* differs between batches, so that an old result cannot pass for a new one */
    int rank, ranks;
    int crowded; /* whether this node has more ranks than CPUs */
} Batch;

enum { ROOT = 0, TAG_SYNC = 1, TAG_LEFT = 2 };

/* A prime, so that data which is shifted by a power of two does not match. */
enum { PERIOD = 251, PIECE = 16 * PERIOD };

static int pattern(const Batch *b, int i)
{
    return 1 + (i + b->seed + b->emulated) % PERIOD;
}

/* PIECE bytes of the pattern, from its place `shift` on. */
static const unsigned char *piece(const Batch *b, int shift)
{
    static unsigned char bytes[PERIOD + PIECE];
    if (!bytes[0])
        for (int i = 0; i < PERIOD + PIECE; i++)
            bytes[i] = 1 + i % PERIOD;
    return bytes + pattern(b, shift) - 1;
}

static size_t piece_bytes(const Batch *b, int done)
{
    return b->bytes - done < PIECE ? b->bytes - done : PIECE;
}

static void fill(const Batch *b, char *message, int shift)
{
    for (int done = 0; done < b->bytes; done += PIECE)
        memcpy(message + done, piece(b, shift), piece_bytes(b, done));
}

static bool holds(const Batch *b, const char *message, int shift)
{
    for (int done = 0; done < b->bytes; done += PIECE)
        if (memcmp(message + done, piece(b, shift), piece_bytes(b, done)))
            return false;
    return true;
}
