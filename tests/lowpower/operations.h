/* One operation for each call that the library wraps. With -DLARGE, in the large-count forms.
 * In those between pairs, the odd rank makes the call that gives the operation its name. */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef LARGE
#define F(name) MPI_##name##_c
typedef MPI_Count Count;
typedef MPI_Aint Offset;
#else
#define F(name) MPI_##name
typedef int Count, Offset;
#endif

enum { MOST_RANKS = 8, MOST_ITEMS = 40000 };
#define D MPI_DOUBLE

struct step {
    MPI_Comm comm;
    int rank, size, root, n, in_place;
    int peer, odd; /* the other of a pair, or MPI_PROC_NULL */
    double *out, *in;
    Count counts[MOST_RANKS];
    Offset at[MOST_RANKS];
    uint64_t digest;
};

static void digest(struct step *s, const void *data, size_t size) {
    for (uint32_t word; size >= sizeof word; size -= sizeof word) {
        memcpy(&word, (const char *)data + size - sizeof word, sizeof word);
        s->digest = (s->digest ^ word) * 0x100000001b3 + (s->digest >> 40);
    }
}

static void digest_status(struct step *s, MPI_Status *status) {
    int seen[] = {status->MPI_SOURCE, status->MPI_TAG, 0};
    MPI_Get_count(status, D, &seen[2]);
    digest(s, seen, sizeof seen);
}

#define OP(name) static void name(struct step *s)
#define OUT (s->in_place ? MPI_IN_PLACE : s->out)
#define ROOT_OUT (s->root == s->rank ? OUT : s->out)
#define OWN s->counts[s->rank]

OP(Barrier) { MPI_Barrier(s->comm); }
OP(Bcast) { F(Bcast)(s->in, s->n, D, s->root, s->comm); }
OP(Reduce) { F(Reduce)(ROOT_OUT, s->in, s->n, D, MPI_SUM, s->root, s->comm); }
OP(Allreduce) { F(Allreduce)(OUT, s->in, s->n, D, MPI_SUM, s->comm); }
OP(Scan) { F(Scan)(OUT, s->in, s->n, D, MPI_SUM, s->comm); }
OP(Exscan) { F(Exscan)(s->out, s->rank ? s->in : s->out + s->n, s->n, D, MPI_SUM, s->comm); }
OP(Reduce_scatter) { F(Reduce_scatter)(s->out, s->in, s->counts, D, MPI_SUM, s->comm); }
OP(Reduce_scatter_block) { F(Reduce_scatter_block)(s->out, s->in, s->n, D, MPI_SUM, s->comm); }
OP(Gather) { F(Gather)(ROOT_OUT, s->n, D, s->in, s->n, D, s->root, s->comm); }
OP(Gatherv) { F(Gatherv)(ROOT_OUT, OWN, D, s->in, s->counts, s->at, D, s->root, s->comm); }
OP(Scatter) { F(Scatter)(s->out, s->n, D, s->in, s->n, D, s->root, s->comm); }
OP(Scatterv) { F(Scatterv)(s->out, s->counts, s->at, D, s->in, OWN, D, s->root, s->comm); }
OP(Allgather) { F(Allgather)(OUT, s->n, D, s->in, s->n, D, s->comm); }
OP(Allgatherv) { F(Allgatherv)(OUT, OWN, D, s->in, s->counts, s->at, D, s->comm); }
OP(Alltoall) { F(Alltoall)(OUT, s->n, D, s->in, s->n, D, s->comm); }

OP(Alltoallv) {
    Count own[MOST_RANKS];
    for (int rank = 0; rank < s->size; rank++) own[rank] = OWN;
    F(Alltoallv)(s->out, own, s->at, D, s->in, s->counts, s->at, D, s->comm);
}

OP(Alltoallw) {
    Count own[MOST_RANKS];
    Offset at[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    for (int rank = 0; rank < s->size; rank++)
        own[rank] = OWN, at[rank] = s->at[rank] * sizeof(double), types[rank] = D;
    F(Alltoallw)(s->out, own, at, types, s->in, s->counts, at, types, s->comm);
}

OP(Cart_create) {
    MPI_Comm line;
    MPI_Cart_create(s->comm, 1, &s->size, &(int){0}, 0, &line);
    F(Neighbor_allgather)(s->out, s->n, D, s->in, s->n, D, line);
    F(Neighbor_alltoall)(s->out, s->n, D, s->in, s->n, D, line);
    MPI_Comm_free(&line);
}

OP(Iallreduce) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    F(Iallreduce)(s->out, s->in, s->n, D, MPI_SUM, s->comm, &requests[0]);
    F(Ireduce)(s->out, s->in + s->n, s->n, D, MPI_SUM, s->root, s->comm, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

#define SENT s->out, s->n, D, s->peer, 7, s->comm
#define RECEIVED s->in, s->n, D, s->peer, MPI_ANY_TAG, s->comm
#define PAIR(name, odd_side, even_side)                   \
    OP(name) {                                            \
        MPI_Status status = {0};                          \
        MPI_Request request;                              \
        MPI_Message message;                              \
        (void)request, (void)message;                     \
        if (s->odd) odd_side;                             \
        else even_side;                                   \
        digest_status(s, &status);                        \
    }

PAIR(Send, F(Send)(SENT), F(Recv)(RECEIVED, &status))
PAIR(Ssend, F(Ssend)(SENT), F(Recv)(RECEIVED, &status))
PAIR(Recv, F(Recv)(RECEIVED, &status), F(Send)(SENT))
PAIR(Bsend, F(Bsend)(SENT), F(Recv)(RECEIVED, &status))
PAIR(Rsend, (MPI_Barrier(s->comm), F(Rsend)(SENT)),
     (F(Irecv)(RECEIVED, &request), MPI_Barrier(s->comm), MPI_Wait(&request, MPI_STATUS_IGNORE)))
PAIR(Probe, (MPI_Probe(s->peer, 7, s->comm, &status), F(Recv)(RECEIVED, MPI_STATUS_IGNORE)),
     F(Send)(SENT))
PAIR(Mprobe,
     (MPI_Mprobe(s->peer, 7, s->comm, &message, &status), digest_status(s, &status),
      F(Mrecv)(s->in, s->n, D, &message, &status)),
     F(Ssend)(SENT))
PAIR(Wait, (F(Irecv)(RECEIVED, &request), MPI_Wait(&request, &status)), F(Send)(SENT))
/* The receiver needs the sender's MPI to keep working while the sender rests in a barrier. */
PAIR(Isend, (F(Isend)(SENT, &request), MPI_Barrier(s->comm), MPI_Wait(&request, MPI_STATUS_IGNORE)),
     (F(Recv)(RECEIVED, &status), MPI_Barrier(s->comm)))
PAIR(Start,
     (F(Recv_init)(RECEIVED, &request), MPI_Start(&request), MPI_Wait(&request, &status),
      MPI_Request_free(&request)),
     F(Send)(SENT))

/* Along a line, so that the ends talk to nobody. */
#define LEFT (s->rank ? s->rank - 1 : MPI_PROC_NULL)
#define RIGHT (s->rank + 1 < s->size ? s->rank + 1 : MPI_PROC_NULL)

OP(Sendrecv) {
    MPI_Status status;
    F(Sendrecv)(s->out, s->n, D, RIGHT, 8, s->in, s->n, D, LEFT, 8, s->comm, &status);
    digest_status(s, &status);
}

OP(Sendrecv_replace) {
    MPI_Status status;
    MPI_Datatype every_other;
    MPI_Type_vector(s->n, 1, 2, D, &every_other);
    MPI_Type_commit(&every_other);
    F(Sendrecv_replace)(s->in, 1, every_other, RIGHT, 8, LEFT, 8, s->comm, &status);
    MPI_Type_free(&every_other);
    digest_status(s, &status);
}

#define AROUND(name, finish)                                                                   \
    OP(name) {                                                                                 \
        MPI_Request requests[2];                                                               \
        MPI_Status statuses[2];                                                                \
        int some = 0, indices[2];                                                              \
        (void)some, (void)indices;                                                             \
        F(Irecv)(s->in, s->n, D, (s->rank + s->size - 1) % s->size, 9, s->comm, &requests[0]); \
        F(Isend)(s->out, s->n, D, (s->rank + 1) % s->size, 9, s->comm, &requests[1]);          \
        finish;                                                                                \
    }

AROUND(Waitall, MPI_Waitall(2, requests, statuses); digest_status(s, statuses))
AROUND(Waitany, while (some != MPI_UNDEFINED) MPI_Waitany(2, requests, &some, statuses))
AROUND(Waitsome, while (some != MPI_UNDEFINED) MPI_Waitsome(2, requests, &some, indices, statuses))
AROUND(Testall, while (!some) MPI_Testall(2, requests, &some, statuses))

OP(any_source) {
    if (s->rank != s->root) F(Ssend)(s->out, s->n, D, s->root, 10, s->comm);
    for (int others = 1; s->rank == s->root && others < s->size; others++) {
        MPI_Status status;
        F(Recv)(s->out, s->n, D, MPI_ANY_SOURCE, 10, s->comm, &status);
        memcpy(s->in + status.MPI_SOURCE * s->n, s->out, s->n * sizeof *s->in);
    }
    Barrier(s);
}

/* The first rank against the others. */
OP(Comm_split) {
    MPI_Comm side, inter;
    MPI_Comm_split(s->comm, s->rank > 0, 0, &side);
    if (s->size > 1) {
        MPI_Intercomm_create(side, 0, s->comm, s->rank == 0, 11, &inter);
        const int rank_1 = s->rank == 0 ? 0 : s->rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
        F(Allreduce)(s->out, s->in, s->n, D, MPI_SUM, inter);
        F(Bcast)(s->in, s->n, D, rank_1, inter);
        F(Reduce)(s->out, s->in + s->n, s->n, D, MPI_SUM, s->rank ? 0 : MPI_ROOT, inter);
        F(Gather)(s->out, 1, D, s->in, 1, D, rank_1, inter);
        for (int past_a_vote = s->n == 1 ? 18 : 1; past_a_vote--;) MPI_Barrier(inter);
        MPI_Comm_free(&inter);
    }
    MPI_Comm_free(&side);
}

OP(Comm_dup) {
    MPI_Comm copy;
    MPI_Comm_dup(s->comm, &copy);
    F(Allreduce)(s->out, s->in, s->n, D, MPI_SUM, copy);
    MPI_Comm_free(&copy);
}

/* `root`: which of two ranks it must be for rank 1 to wait for rank 0, or NEVER if none does. */
enum { NEVER = -1 };
#define ENTRY(name, root) {#name, name, root}
static const struct operation {
    const char *name;
    void (*run)(struct step *);
    int root;
} OPERATIONS[] = {
    ENTRY(Barrier, 0),     ENTRY(Bcast, 0),      ENTRY(Reduce, 1),
    ENTRY(Allreduce, 0),   ENTRY(Scan, 0),       ENTRY(Exscan, 0),
    ENTRY(Gather, 1),      ENTRY(Gatherv, 1),    ENTRY(Reduce_scatter, 0),
    ENTRY(Scatter, 0),     ENTRY(Scatterv, 0),   ENTRY(Reduce_scatter_block, 0),
    ENTRY(Allgather, 0),   ENTRY(Allgatherv, 0), ENTRY(Alltoall, 0),
    ENTRY(Alltoallv, 0),   ENTRY(Alltoallw, 0),  ENTRY(Cart_create, 0),
    ENTRY(Iallreduce, 0),  ENTRY(Send, 0),       ENTRY(Ssend, 0),
    ENTRY(Recv, 0),        ENTRY(Bsend, NEVER),  ENTRY(Rsend, NEVER),
    ENTRY(Probe, 0),       ENTRY(Mprobe, 0),     ENTRY(Wait, 0),
    ENTRY(Isend, 0),       ENTRY(Start, 0),      ENTRY(Sendrecv, 0),
    ENTRY(Waitall, 0),     ENTRY(Waitany, 0),    ENTRY(Sendrecv_replace, 0),
    ENTRY(Waitsome, 0),    ENTRY(Testall, NEVER), ENTRY(any_source, 1),
    ENTRY(Comm_split, 0),  ENTRY(Comm_dup, 0),
};
enum { OPERATION_COUNT = sizeof OPERATIONS / sizeof *OPERATIONS };
