/* Sends and receives. Included once for each width of count: see Count and FORM. */
/* A blocking receive is made as a non-blocking one. Intel MPI then gives its errors, such as
 * truncation, to the handler of MPI_COMM_WORLD instead of the communicator's. */

#define SENT(count, type, dest) (dest == MPI_PROC_NULL ? 0 : bytes(count, type))
#define TO_SEND const void *buffer, Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm
#define TO_RECEIVE void *buffer, Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm

#define SEND(name, twin)                                                                          \
    WRAP(name, BLOCKS, (TO_SEND), (buffer, count, type, dest, tag, comm), ({                      \
             MPI_Request request;                                                                 \
             REAL(twin)(buffer, count, type, dest, tag, comm, &request)                           \
                 ?: finish(self, &request, MPI_STATUS_IGNORE, peer_of(self, comm, dest), SENDING); \
         }), SENT(count, type, dest))                                                             \
    WRAP(twin, POSTS, (TO_SEND, MPI_Request *request),                                            \
         (buffer, count, type, dest, tag, comm, request),                                         \
         THEN((buffer, count, type, dest, tag, comm, request),                                    \
              opened(self, 1, peer_of(self, comm, dest), RECEIVING)),                             \
         SENT(count, type, dest))

SEND(FORM(Send), FORM(Isend))
SEND(FORM(Ssend), FORM(Issend))
SEND(FORM(Rsend), FORM(Irsend))
SEND(FORM(Bsend), FORM(Ibsend))

static int FORM(receive)(struct thread *self, TO_RECEIVE, MPI_Status *status) {
    /* Some MPIs leave the status of a non-blocking receive from nobody unset. */
    if (source == MPI_PROC_NULL)
        return REAL(FORM(Recv))(buffer, count, type, source, tag, comm, status);
    MPI_Request request;
    return REAL(FORM(Irecv))(buffer, count, type, source, tag, comm, &request)
               ?: finish(self, &request, status, peer_of(self, comm, source), RECEIVING);
}

WRAP(FORM(Recv), BLOCKS, (TO_RECEIVE, MPI_Status *status),
     (buffer, count, type, source, tag, comm, status),
     FORM(receive)(self, buffer, count, type, source, tag, comm, status), 0)
WRAP(FORM(Irecv), POSTS, (TO_RECEIVE, MPI_Request *request),
     (buffer, count, type, source, tag, comm, request),
     THEN((buffer, count, type, source, tag, comm, request),
          opened(self, 1, peer_of(self, comm, source), SENDING)), 0)

#define MATCHED void *buffer, Count count, MPI_Datatype type, MPI_Message *message

static int FORM(receive_matched)(struct thread *self, MATCHED, MPI_Status *status) {
    if (!message || *message == MPI_MESSAGE_NO_PROC)
        return REAL(FORM(Mrecv))(buffer, count, type, message, status);
    MPI_Request request;
    return REAL(FORM(Imrecv))(buffer, count, type, message, &request)
               ?: finish(self, &request, status, ANYONE, RECEIVING);
}

WRAP(FORM(Mrecv), BLOCKS, (MATCHED, MPI_Status *status), (buffer, count, type, message, status),
     FORM(receive_matched)(self, buffer, count, type, message, status), 0)
WRAP(FORM(Imrecv), POSTS, (MATCHED, MPI_Request *request), (buffer, count, type, message, request),
     THEN((buffer, count, type, message, request), opened(self, 1, ANYONE, SENDING)), 0)

#define OUTGOING const void *out, Count out_count, MPI_Datatype out_type, int dest, int out_tag

static int FORM(exchange)(struct thread *self, OUTGOING, TO_RECEIVE, MPI_Status *status) {
    /* A bad send must fail before the receive is posted, which could take a message. */
    const int to = peer_of(self, comm, dest);
    if ((to < REMOTE && dest != MPI_PROC_NULL) || out_count < 0 || out_tag < 0 ||
        out_type == MPI_DATATYPE_NULL)
        return REAL(FORM(Sendrecv))(out, out_count, out_type, dest, out_tag, buffer, count, type,
                                    source, tag, comm, status);
    MPI_Request send, receive = MPI_REQUEST_NULL;
    int error = source == MPI_PROC_NULL
                    ? REAL(FORM(Recv))(buffer, count, type, source, tag, comm, status)
                    : REAL(FORM(Irecv))(buffer, count, type, source, tag, comm, &receive);
    if (error) return error;
    if (!(error = REAL(FORM(Isend))(out, out_count, out_type, dest, out_tag, comm, &send)))
        return finish_both(self, &send, to, &receive, peer_of(self, comm, source), status);
    if (receive != MPI_REQUEST_NULL) {
        REAL(Cancel)(&receive);
        REAL(Wait)(&receive, MPI_STATUS_IGNORE);
    }
    return error;
}

WRAP(FORM(Sendrecv), BLOCKS, (OUTGOING, TO_RECEIVE, MPI_Status *status),
     (out, out_count, out_type, dest, out_tag, buffer, count, type, source, tag, comm, status),
     FORM(exchange)(self, out, out_count, out_type, dest, out_tag, buffer, count, type, source, tag,
                    comm, status),
     SENT(out_count, out_type, dest))

#define REPLACING                                                                              \
    void *buffer, Count count, MPI_Datatype type, int dest, int out_tag, int source, int tag, \
        MPI_Comm comm, MPI_Status *status

static int FORM(replace)(struct thread *self, REPLACING) {
    const uint64_t size = bytes(count, type);
    Count room, used = 0;
    void *packed = NULL;
    if (size && size < INT_MAX / 2 && !REAL(FORM(Pack_size))(count, type, comm, &room))
        packed = malloc(room);
    if (size && !packed)
        return REAL(FORM(Sendrecv_replace))(buffer, count, type, dest, out_tag, source, tag, comm,
                                            status);
    const int error = (size ? REAL(FORM(Pack))(buffer, count, type, packed, room, &used, comm) : 0)
                          ?: FORM(exchange)(self, packed, used, MPI_PACKED, dest, out_tag, buffer,
                                            count, type, source, tag, comm, status);
    free(packed);
    return error;
}

WRAP(FORM(Sendrecv_replace), BLOCKS, (REPLACING),
     (buffer, count, type, dest, out_tag, source, tag, comm, status),
     FORM(replace)(self, buffer, count, type, dest, out_tag, source, tag, comm, status),
     SENT(count, type, dest))
