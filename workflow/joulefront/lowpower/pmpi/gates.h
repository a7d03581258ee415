/* A rank rests at a gate until the ranks that a collective needs have arrived. Then it makes the
 * original call: a non-blocking twin, or one call fewer, would change the bits of reductions. */

enum needs {
    EVERYONE,
    THE_ROOT,    /* Bcast, Scatter */
    ROOT_ALL,    /* Reduce, Gather: the root needs everyone */
    LOWER_RANKS, /* Scan */
    SOME,        /* a sparse Alltoallv */
    NEIGHBOURS,
};

enum {
    LONG_CALL = 300 * US,
    WORTH_A_GATE = MS, /* where a gate costs messages, or a turn on a shared CPU */
    QUICK_LOOKS = 1000,
    MOST_DISTRUST = 4096,
    CALLS_PER_VOTE = 32,
    UNBUFFERED_BYTES = 128 << 10, /* from here on, MPI holds a sender up until it is received */
};

struct gate {
    struct thread *self;
    struct team *team;
    struct site *site;
    bool skipped, waited_for_all;
    nanoseconds passed;
};

static _Atomic uint64_t *counter_at(int place, struct member member) {
    return &node.shared->ranks[place].counters[member.counter].arrivals;
}

/* The first rank from `rank` on that has not come to this collective, or `end`. */
static int first_missing(const struct team *team, int rank, int end) {
    for (; rank < end; rank++) {
        const struct member member = team->members[rank];
        if (*counter_at(team->places[rank], member) < member.base + team->collectives) break;
    }
    return rank;
}

static bool all_here(const struct team *team) {
    return first_missing(team, 0, team->size) == team->size;
}

static void wake_team(const struct team *team) {
    if (!anyone_asleep()) return;
    for (int rank = 0; rank < team->size; rank++)
        if (team->places[rank] != REMOTE) ring(team->places[rank], AT_GATE);
}

/* `purpose` keeps the rare waits for a set-up or a vote out of the history of the gate itself. */
static void await_team(struct thread *self, struct team *team, MPI_Request *request, int purpose) {
    struct wait wait = begin_wait(self, purpose, AT_GATE, false);
    for (int ranks = team->size; ranks >= 16; ranks /= 4) wait.hops++;
    if (team->size <= 2) wake_team(team);
    POLL(&wait, REAL(Test)(request, &done, MPI_STATUS_IGNORE));
    wake_team(team);
}

/* A counter is never reset, since a slow rank may still read it for a team that we have freed. */
static void choose_gate(struct thread *self, struct team *team, MPI_Comm comm) {
    team->gate = BY_MESSAGES;
    team->gating = true;
    team->last_vote = now();
    if (!team->on_this_node) return;
    for (int counter = 0; counter < COUNTERS && team->own.counter < 0; counter++)
        if (!atomic_exchange(&counter_taken[counter], true)) team->own.counter = counter;
    if (team->own.counter >= 0) team->own.base = *counter_at(node.rank, team->own);
    team->members = zeroed(team->size, sizeof *team->members);
    MPI_Request request;
    REAL(Iallgather)(&team->own, 2, MPI_INT64_T, team->members, 2, MPI_INT64_T, comm, &request);
    await_team(self, team, &request, ANYONE);
    int lacking = 0, lacking_here = 0;
    for (int rank = 0; rank < team->size; rank++) lacking |= team->members[rank].counter < 0;
    if (team->inter) { /* only the other group knows about ours */
        REAL(Iallreduce)(&lacking, &lacking_here, 1, MPI_INT, MPI_MAX, comm, &request);
        await_team(self, team, &request, ANYONE);
    }
    if (!lacking && !lacking_here) team->gate = BY_COUNTERS;
}

static void await_counters(struct gate *gate, int rank, int end, nanoseconds longest) {
    const struct team *team = gate->team;
    for (int look = node.crowded ? QUICK_LOOKS - 1 : 0; look < QUICK_LOOKS; look++)
        if ((rank = first_missing(team, rank, end)) == end) return remember(gate->site, 0);
    struct wait wait = begin_wait(gate->self, NOBODY, AT_GATE, true);
    while ((rank = first_missing(team, rank, end)) < end && wait.elapsed < longest) {
        int found; /* never: the probe is there to let MPI serve other ranks */
        REAL(Iprobe)(MPI_ANY_SOURCE, 0, world.comm, &found, MPI_STATUS_IGNORE);
        if (first_missing(team, rank, end) < end) idle(&wait);
    }
    end_wait(&wait);
    if (wait.rings && all_here(team)) wake_team(team); /* many hands wake a large node faster */
}

static bool waits_were_short(const struct site *site) {
    for (int i = 0; i < HISTORY; i++)
        if (site->waits[i] > WORTH_A_GATE) return false;
    return site->seen;
}

/* Every rank counts its arrival, so whom to wait for is each rank's own choice. */
static void pass_counters(struct gate *gate, enum needs needs, int root) {
    const struct team *team = gate->team;
    const bool is_root = team->inter ? root == MPI_ROOT : root == team->rank;
    atomic_store_explicit(counter_at(node.rank, team->own), team->own.base + team->collectives,
                          memory_order_release);
    const bool frees_some = team->inter || needs == LOWER_RANKS || (needs == THE_ROOT && is_root);
    if (anyone_asleep() && (frees_some || all_here(team))) wake_team(team);

    struct site *site = gate->site = this_site(gate->self, NOBODY);
    /* Where ranks share CPUs, a gate costs each a further turn, which only a long wait repays. */
    if ((gate->skipped = node.crowded && waits_were_short(site))) return;
    int first = 0, end = 0;
    if (needs == EVERYONE || (needs == ROOT_ALL && is_root)) end = team->size;
    if (needs == THE_ROOT && !is_root && root >= 0 && root < team->size) end = (first = root) + 1;
    if (needs == LOWER_RANKS && !team->inter) end = team->rank;
    gate->waited_for_all = end - first == team->size;
    if (site->gates_left && !gate->waited_for_all) {
        /* A guess, so it is bounded: this time the call may not block. */
        site->gates_left--;
        await_counters(gate, 0, team->size, 2 * site->blocked);
        gate->waited_for_all = all_here(team);
        if (first_missing(team, first, end) == end) return;
    }
    if (end) await_counters(gate, first, end, NEVER);
}

/* MPI may hold a rank up for those that it does not need, as when its buffers are full.
 * Where it did, wait for everyone at the next gates, and for longer each time. */
static void learn_from_call(const struct gate *gate) {
    struct site *site = gate->site;
    const nanoseconds time = now();
    if (time - gate->passed > LONG_CALL && all_here(gate->team)) {
        site->blocked = time - gate->self->entered;
        site->gates_left = site->distrust = MIN(8 * site->distrust + 8, MOST_DISTRUST);
    } else if (site->distrust) {
        site->distrust--;
    }
}

/* A gate of messages costs a small collective, and all must pass it or none. So now and then the
 * ranks vote: they keep it while collectives are rare, or any rank loses 5% of its time in long
 * ones. */
static void vote(struct thread *self, struct team *team, MPI_Comm comm) {
    const nanoseconds period = now() - team->last_vote;
    int wanted = period > CALLS_PER_VOTE * 5 * MS || 20 * team->long_calls > period, outcome;
    for (int round = 0; round <= team->inter; round++) { /* a group hears only the other */
        MPI_Request request;
        REAL(Iallreduce)(&wanted, &outcome, 1, MPI_INT, MPI_MAX, comm, &request);
        await_team(self, team, &request, round ? ANYONE : NOBODY);
        wanted |= outcome;
    }
    team->gating = wanted;
    team->last_vote = now();
    team->long_calls = 0;
}

static void pass_messages(const struct gate *gate, MPI_Comm comm, enum needs needs, int root) {
    struct thread *self = gate->self;
    struct team *team = gate->team;
    if (team->collectives % CALLS_PER_VOTE == 0) return vote(self, team, comm);
    if (!team->gating || needs == NEIGHBOURS) return;
    unsigned char token = 0, sum;
    MPI_Request request;
    int error;
    if (needs == THE_ROOT)
        error = REAL(Ibcast)(&token, 1, MPI_BYTE, root, comm, &request);
    else if (needs == ROOT_ALL)
        error = REAL(Ireduce)(&token, &sum, 1, MPI_BYTE, MPI_BOR, root, comm, &request);
    else if (needs == LOWER_RANKS)
        error = REAL(Iscan)(&token, &sum, 1, MPI_BYTE, MPI_BOR, comm, &request);
    else
        error = REAL(Ibarrier)(comm, &request);
    if (!error) await_team(self, team, &request, NOBODY);
}

/* `same_bytes` is the size of the message if all ranks give the same, else 0. */
static struct gate pass_gate(struct thread *self, MPI_Comm comm, enum needs needs, int root,
                             uint64_t same_bytes) {
    struct team *team = team_of(self, comm);
    if (!team || team->foreign || (team->size == 1 && !team->inter)) return (struct gate){0};
    if (team->gate == UNDECIDED) choose_gate(self, team, comm);
    team->collectives++;
    if (same_bytes >= UNBUFFERED_BYTES && !team->inter) needs = EVERYONE;
    struct gate gate = {.self = self, .team = team};
    if (team->gate == BY_MESSAGES) {
        pass_messages(&gate, comm, needs, root);
    } else {
        pass_counters(&gate, needs, root);
        if (!gate.waited_for_all) gate.passed = now();
    }
    return gate;
}

static void after_gate(const struct gate *gate) {
    if (gate->skipped) {
        remember(gate->site, now() - gate->self->entered);
    } else if (gate->passed) {
        learn_from_call(gate);
    } else if (gate->team && gate->team->gate == BY_MESSAGES) {
        const nanoseconds time = now() - gate->self->entered;
        if (time > WORTH_A_GATE) gate->team->long_calls += time;
    }
}
