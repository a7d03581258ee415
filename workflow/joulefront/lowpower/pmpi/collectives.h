/* The collectives that move data. Included once for each width of count: see Count and FORM.
 *
 * A call's size is this rank's own part. Arguments that MPI ignores on this rank are never read. */

static uint64_t FORM(total)(const Count counts[], int ranks, MPI_Datatype type) {
    MPI_Count sum = 0;
    for (int rank = 0; counts && rank < ranks; rank++) sum += counts[rank];
    return bytes(sum, type);
}

static uint64_t FORM(mixed_total)(const Count counts[], int ranks, const MPI_Datatype types[]) {
    uint64_t sum = 0;
    for (int rank = 0; rank < ranks; rank++) sum += bytes(counts[rank], types[rank]);
    return sum;
}

static enum needs FORM(senders)(const Count counts[], MPI_Comm comm) {
    for (int rank = counts ? others(comm) : 0; rank--;)
        if (!counts[rank]) return SOME;
    return EVERYONE;
}

#define OUT const void *out, Count out_count, MPI_Datatype out_type
#define IN void *in, Count in_count, MPI_Datatype in_type
#define OUT_V \
    const void *out, const Count out_counts[], const Offset out_at[], MPI_Datatype out_type
#define IN_V void *in, const Count in_counts[], const Offset in_at[], MPI_Datatype in_type
#define OUT_W(Offset) \
    const void *out, const Count out_counts[], const Offset out_at[], const MPI_Datatype out_types[]
#define IN_W(Offset) \
    void *in, const Count in_counts[], const Offset in_at[], const MPI_Datatype in_types[]
#define OUT_ARGS out, out_count, out_type
#define IN_ARGS in, in_count, in_type
#define OUT_V_ARGS out, out_counts, out_at, out_type
#define IN_V_ARGS in, in_counts, in_at, in_type
#define W_ARGS out, out_counts, out_at, out_types, in, in_counts, in_at, in_types
#define VECTOR const void *out, void *in, Count count, MPI_Datatype type, MPI_Op op
#define VECTOR_ARGS out, in, count, type, op

#define OUT_SIZE (out == MPI_IN_PLACE ? bytes(in_count, in_type) : bytes(out_count, out_type))
#define OUT_SIZE_V \
    (out == MPI_IN_PLACE ? bytes(in_counts[own_rank(comm)], in_type) : bytes(out_count, out_type))

/* On an intercommunicator, the root's group gives a negative root. */
#define ROOTED(name, twin, parameters, arguments, needs, same_size, size)                         \
    COLLECTIVE(FORM(name), FORM(twin), (UNPACK parameters, int root, MPI_Comm comm),              \
               (UNPACK arguments, root, comm), needs, root, same_size, root < 0 ? 0 : size)
#define UNROOTED(name, twin, parameters, arguments, needs, size)                                  \
    COLLECTIVE(FORM(name), FORM(twin), (UNPACK parameters, MPI_Comm comm),                        \
               (UNPACK arguments, comm), needs, 0, false, size)

ROOTED(Bcast, Ibcast, (IN), (IN_ARGS), THE_ROOT, true, bytes(in_count, in_type))
ROOTED(Scatter, Iscatter, (OUT, IN), (OUT_ARGS, IN_ARGS), THE_ROOT, true,
       in == MPI_IN_PLACE ? bytes(out_count, out_type) : bytes(in_count, in_type))
ROOTED(Scatterv, Iscatterv, (OUT_V, IN), (OUT_V_ARGS, IN_ARGS), THE_ROOT, false,
       in == MPI_IN_PLACE ? bytes(out_counts[root], out_type) : bytes(in_count, in_type))
ROOTED(Reduce, Ireduce, (VECTOR), (VECTOR_ARGS), ROOT_ALL, true, bytes(count, type))
ROOTED(Gather, Igather, (OUT, IN), (OUT_ARGS, IN_ARGS), ROOT_ALL, true, OUT_SIZE)
ROOTED(Gatherv, Igatherv, (OUT, IN_V), (OUT_ARGS, IN_V_ARGS), ROOT_ALL, false, OUT_SIZE_V)

UNROOTED(Allreduce, Iallreduce, (VECTOR), (VECTOR_ARGS), EVERYONE, bytes(count, type))
UNROOTED(Scan, Iscan, (VECTOR), (VECTOR_ARGS), LOWER_RANKS, bytes(count, type))
UNROOTED(Exscan, Iexscan, (VECTOR), (VECTOR_ARGS), LOWER_RANKS, bytes(count, type))
UNROOTED(Reduce_scatter_block, Ireduce_scatter_block, (VECTOR), (VECTOR_ARGS), EVERYONE,
         bytes(count, type))
UNROOTED(Reduce_scatter, Ireduce_scatter,
         (const void *out, void *in, const Count counts[], MPI_Datatype type, MPI_Op op),
         (out, in, counts, type, op), EVERYONE, bytes(counts[own_rank(comm)], type))
UNROOTED(Allgather, Iallgather, (OUT, IN), (OUT_ARGS, IN_ARGS), EVERYONE, OUT_SIZE)
UNROOTED(Allgatherv, Iallgatherv, (OUT, IN_V), (OUT_ARGS, IN_V_ARGS), EVERYONE, OUT_SIZE_V)
UNROOTED(Alltoall, Ialltoall, (OUT, IN), (OUT_ARGS, IN_ARGS), EVERYONE, others(comm) * OUT_SIZE)
UNROOTED(Alltoallv, Ialltoallv, (OUT_V, IN_V), (OUT_V_ARGS, IN_V_ARGS),
         FORM(senders)(in_counts, comm),
         out == MPI_IN_PLACE ? FORM(total)(in_counts, others(comm), in_type)
                             : FORM(total)(out_counts, others(comm), out_type))
UNROOTED(Alltoallw, Ialltoallw, (OUT_W(Offset), IN_W(Offset)), (W_ARGS),
         FORM(senders)(in_counts, comm),
         out == MPI_IN_PLACE ? FORM(mixed_total)(in_counts, others(comm), in_types)
                             : FORM(mixed_total)(out_counts, others(comm), out_types))

UNROOTED(Neighbor_allgather, Ineighbor_allgather, (OUT, IN), (OUT_ARGS, IN_ARGS), NEIGHBOURS,
         bytes(out_count, out_type))
UNROOTED(Neighbor_allgatherv, Ineighbor_allgatherv, (OUT, IN_V), (OUT_ARGS, IN_V_ARGS), NEIGHBOURS,
         bytes(out_count, out_type))
UNROOTED(Neighbor_alltoall, Ineighbor_alltoall, (OUT, IN), (OUT_ARGS, IN_ARGS), NEIGHBOURS,
         neighbours(comm) * bytes(out_count, out_type))
UNROOTED(Neighbor_alltoallv, Ineighbor_alltoallv, (OUT_V, IN_V), (OUT_V_ARGS, IN_V_ARGS),
         NEIGHBOURS, FORM(total)(out_counts, neighbours(comm), out_type))
UNROOTED(Neighbor_alltoallw, Ineighbor_alltoallw, (OUT_W(MPI_Aint), IN_W(MPI_Aint)), (W_ARGS),
         NEIGHBOURS, FORM(mixed_total)(out_counts, neighbours(comm), out_types))
