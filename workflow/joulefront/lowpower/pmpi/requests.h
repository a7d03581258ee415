/* The calls that have no large-count form. */

/* The first poll may answer a peer that has gone to sleep; so may the last. */
#define AWAIT(test, finished)                                                                     \
    ({                                                                                            \
        struct wait wait =                                                                        \
            begin_wait(self, ANYONE, SENDING | RECEIVING, partners_will_ring(self));              \
        int done = 0, result = (test);                                                            \
        if (result || done) {                                                                     \
            end_wait(&wait);                                                                      \
        } else {                                                                                  \
            wake_partners(self);                                                                  \
            result = POLL(&wait, test);                                                           \
        }                                                                                         \
        if (!result) completed(self, finished);                                                   \
        result;                                                                                   \
    })

#define SOME_DONE(outcount) (*(outcount) == MPI_UNDEFINED ? 0 : *(outcount))
#define IF_DONE(condition, finished) ((condition) ? completed(self, finished) : (void)0)

WRAP(Wait, BLOCKS, (MPI_Request *request, MPI_Status *status), (request, status),
     AWAIT(REAL(Test)(request, &done, status), 1), 0)
WRAP(Waitall, BLOCKS, (int count, MPI_Request requests[], MPI_Status *statuses),
     (count, requests, statuses), AWAIT(REAL(Testall)(count, requests, &done, statuses), count), 0)
WRAP(Waitany, BLOCKS, (int count, MPI_Request requests[], int *index, MPI_Status *status),
     (count, requests, index, status),
     AWAIT(REAL(Testany)(count, requests, index, &done, status), 1), 0)
WRAP(Waitsome, BLOCKS,
     (int count, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses),
     (count, requests, outcount, indices, statuses),
     AWAIT(REAL(Testsome)(count, requests, outcount, indices, statuses) ?: (done = *outcount, 0),
           SOME_DONE(outcount)), 0)

#define POLLING(name, parameters, arguments, afterwards) \
    WRAP(name, POLLS, parameters, arguments, THEN(arguments, afterwards), 0)

POLLING(Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status),
        IF_DONE(*flag, 1))
POLLING(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *statuses),
        (count, requests, flag, statuses), IF_DONE(*flag, count))
POLLING(Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
        (count, requests, index, flag, status), IF_DONE(*flag && *index != MPI_UNDEFINED, 1))
POLLING(Testsome,
        (int count, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses),
        (count, requests, outcount, indices, statuses), IF_DONE(SOME_DONE(outcount), *outcount))
POLLING(Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
        (source, tag, comm, flag, status), (void)0)
POLLING(Improbe,
        (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
        (source, tag, comm, flag, message, status), (void)0)

WRAP(Start, POSTS, (MPI_Request *request), (request),
     THEN((request), opened(self, 1, ANYONE, SENDING | RECEIVING)), 0)
WRAP(Startall, POSTS, (int count, MPI_Request requests[]), (count, requests),
     THEN((count, requests), opened(self, count, ANYONE, SENDING | RECEIVING)), 0)

#define PROBE(test)                                                             \
    ({                                                                          \
        const int peer = peer_of(self, comm, source);                           \
        struct wait wait = begin_wait(self, peer, RECEIVING, will_ring(peer));  \
        POLL(&wait, test);                                                      \
    })

WRAP(Probe, BLOCKS, (int source, int tag, MPI_Comm comm, MPI_Status *status),
     (source, tag, comm, status), PROBE(REAL(Iprobe)(source, tag, comm, &done, status)), 0)
WRAP(Mprobe, BLOCKS, (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
     (source, tag, comm, message, status),
     PROBE(REAL(Improbe)(source, tag, comm, &done, message, status)), 0)

COLLECTIVE(Barrier, Ibarrier, (MPI_Comm comm), (comm), EVERYONE, 0, false, 0)

#define CREATION(name, parameters, arguments) \
    COLLECTIVE_ONLY(name, parameters, arguments, EVERYONE, 0, false, 0)

CREATION(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
CREATION(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
CREATION(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made),
         (comm, colour, key, made))
CREATION(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
         (comm, type, key, info, made))
CREATION(Cart_create,
         (MPI_Comm comm, int rank, const int dims[], const int periods[], int reorder,
          MPI_Comm *made),
         (comm, rank, dims, periods, reorder, made))

/* Finish a blocking send or receive that began as `request`. `role` is which of the two. */
static int finish(struct thread *self, MPI_Request *request, MPI_Status *status, int peer,
                  uint32_t role) {
    const uint32_t counterpart = role ^ (SENDING | RECEIVING);
    posted(self, peer, counterpart);
    struct wait wait = begin_wait(self, 2 * peer + (role == SENDING), role, will_ring(peer));
    const int error = POLL(&wait, REAL(Test)(request, &done, status));
    if (wait.poll_start || role == RECEIVING) wake(self, peer, counterpart);
    return error;
}

/* One wait for both halves of a Sendrecv. Testall would hide an error's code in a status. */
static int finish_both(struct thread *self, MPI_Request *send, int to, MPI_Request *receive,
                       int from, MPI_Status *status) {
    posted(self, to, RECEIVING);
    posted(self, from, SENDING);
    struct wait wait =
        begin_wait(self, from, SENDING | RECEIVING, will_ring(to) && will_ring(from));
    int sent = 0, received = *receive == MPI_REQUEST_NULL, send_error = 0, receive_error = 0;
    for (;; idle(&wait)) {
        if (!sent && ((send_error = REAL(Test)(send, &sent, MPI_STATUS_IGNORE)) || sent)) {
            sent = true;
            if (wait.poll_start) wake(self, to, RECEIVING);
        }
        if (!received && ((receive_error = REAL(Test)(receive, &received, status)) || received)) {
            received = true;
            wake(self, from, SENDING);
        }
        if (sent && received) break;
    }
    end_wait(&wait);
    return receive_error ?: send_error;
}
