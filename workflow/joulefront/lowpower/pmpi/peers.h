/* Whom to wake. A request does not name its peer, so a thread's partners are the peers of its
 * latest posts. A ring too many costs a wake-up, and one too few costs a nap; neither can hang. */

enum { RECENT_POSTS = 64, ANSWER_TIME = 200 * US };

static bool is_partner(const struct thread *self, int peer) {
    const uint64_t last = self->last_post[peer - ANYONE];
    return last && self->posts - last < RECENT_POSTS;
}

static bool will_ring(int peer) {
    return peer == ANYONE ? node.size == world.size : peer != REMOTE;
}

static bool partners_will_ring(const struct thread *self) {
    if (self->posts && !is_partner(self, ANYONE)) return !is_partner(self, REMOTE);
    return will_ring(ANYONE);
}

static void ring_and_stay(struct thread *self, int place, uint32_t reasons) {
    if (ring(place, reasons)) self->awake_until = now() + ANSWER_TIME;
}

/* Wake the peer; if it is not known, all who listen for these reasons. */
static void wake(struct thread *self, int peer, uint32_t reasons) {
    if (peer == REMOTE || peer == NOBODY || !anyone_asleep()) return;
    if (peer != ANYONE) return ring_and_stay(self, peer, BY_NAME);
    for (int place = 0; place < node.size; place++)
        if (place != node.rank) ring_and_stay(self, place, reasons);
}

static void wake_partners(struct thread *self) {
    if (!anyone_asleep()) return;
    for (int place = 0; place < node.size; place++)
        if (is_partner(self, place)) ring_and_stay(self, place, BY_NAME);
    if (!self->posts || is_partner(self, ANYONE)) wake(self, ANYONE, SENDING | RECEIVING);
}

/* `counterpart` is what the peer may be asleep in. */
static void posted(struct thread *self, int peer, uint32_t counterpart) {
    if (peer == NOBODY) return;
    self->last_post[peer - ANYONE] = ++self->posts;
    wake(self, peer, counterpart);
}

static void completed(struct thread *self, int requests) {
    self->open_requests -= MIN(requests, self->open_requests);
    wake_partners(self);
}
