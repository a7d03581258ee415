/* What we know of a communicator. It hangs on it as an attribute, and is freed with it. */

struct member {
    int64_t counter, base; /* which of that rank's counters serves this team, and from what value */
};

struct team {
    int rank, size; /* of an intercommunicator, the size and members are the other group's */
    bool inter, on_this_node;
    bool foreign; /* some member is of another job, which may not have this library */
    int *places;

    enum { UNDECIDED, BY_COUNTERS, BY_MESSAGES } gate;
    uint64_t collectives;
    struct member own, *members;
    bool gating;
    nanoseconds last_vote, long_calls;
};

static int team_key;
static atomic_uint team_generation = 1; /* a freed handle may come back as another communicator */
static atomic_bool counter_taken[COUNTERS];

static int skip_copy(MPI_Comm comm, int key, void *extra, void *team, void *copy, int *copied) {
    (void)comm, (void)key, (void)extra, (void)team, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

static int free_team(MPI_Comm comm, int key, void *attribute, void *extra) {
    (void)comm, (void)key, (void)extra;
    struct team *team = attribute;
    team_generation++;
    if (team->own.counter >= 0) counter_taken[team->own.counter] = false;
    free(team->places);
    free(team->members);
    free(team);
    return MPI_SUCCESS;
}

static void place_group(struct team *team, MPI_Group group) {
    MPI_Group everyone;
    REAL(Comm_group)(world.comm, &everyone);
    REAL(Group_size)(group, &team->size);
    int *ranks = zeroed(team->size, sizeof *ranks);
    for (int rank = 0; rank < team->size; rank++) ranks[rank] = rank;
    free(team->places);
    team->places = zeroed(team->size, sizeof *team->places);
    REAL(Group_translate_ranks)(group, team->size, ranks, everyone, team->places);
    for (int *place = team->places; place < team->places + team->size; place++) {
        team->foreign |= *place == MPI_UNDEFINED;
        *place = *place == MPI_UNDEFINED ? REMOTE : node.place_of[*place];
        team->on_this_node &= *place != REMOTE;
    }
    free(ranks);
    REAL(Group_free)(&everyone);
    REAL(Group_free)(&group);
}

static struct team *new_team(MPI_Comm comm) {
    struct team *team = zeroed(1, sizeof *team);
    team->on_this_node = true;
    team->own.counter = -1;
    int inter;
    MPI_Group group;
    REAL(Comm_rank)(comm, &team->rank);
    REAL(Comm_test_inter)(comm, &inter);
    REAL(Comm_group)(comm, &group);
    place_group(team, group);
    if ((team->inter = inter)) {
        REAL(Comm_remote_group)(comm, &group);
        place_group(team, group);
    }
    REAL(Comm_set_attr)(comm, team_key, team);
    return team;
}

/* NULL for a handle that is no communicator: the original call will say so. Sends nothing. */
static struct team *team_of(struct thread *self, MPI_Comm comm) {
    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
    const unsigned generation = team_generation;
    if (comm == self->last_comm && generation == self->last_generation) return self->last_team;
    struct team *team;
    int found;
    if (comm == MPI_COMM_NULL || REAL(Comm_get_attr)(comm, team_key, &team, &found)) return NULL;
    if (!found) {
        pthread_mutex_lock(&creating);
        REAL(Comm_get_attr)(comm, team_key, &team, &found);
        if (!found) team = new_team(comm);
        pthread_mutex_unlock(&creating);
    }
    self->last_comm = comm;
    self->last_generation = generation;
    return self->last_team = team;
}

static int peer_of(struct thread *self, MPI_Comm comm, int rank) {
    if (rank == MPI_ANY_SOURCE) return ANYONE;
    const struct team *team = team_of(self, comm);
    return team && rank >= 0 && rank < team->size ? team->places[rank] : NOBODY;
}
