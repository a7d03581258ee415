/* One wait: the caller polls, and calls `idle` after each poll that fails.
 *
 * Waking takes some 50 us. So a thread is awake around the times at which this site's latest waits
 * ended, and rests in between: asleep under lowpower, polling at the lowest clock under dvfs. */

enum {
    FIRST_SPIN = 20 * US,    /* even where every wait has been long */
    SHORT_WAIT = 200 * US,   /* where waits have been short or are unknown, spin this long */
    DEAR_WAIT = 3 * MS,      /* in a shorter wait, a wake-up would cost over 2% */
    LEAST_SLEEP = 50 * US,
    LEAST_SLOWING = 300 * US,
    LONGEST_NAP = 8 * MS,
    RECENT_PAST = 200 * MS,
    LINGER = 50 * US,        /* after a ring */
    POLLS_BEFORE_SLEEP = 10, /* MPIs serve some of their queues only at every eighth poll */
    MOST_RINGS = 8,
};
static const nanoseconds NEVER = INT64_MAX;

struct wait {
    struct thread *self;
    struct site *site;
    uint32_t reasons;
    bool will_be_rung, slept;
    int hops; /* how many sleeping ranks the news may have to pass in turn */

    nanoseconds start, elapsed, awake_until;
    nanoseconds poll_start, fastest_poll, unseen; /* unseen: the nap in which it may have ended */
    int polls_awake, polls_listening, rings, cpu;
    uint32_t heard;
    struct setting *slowed;
    nanoseconds slowed_since;
};

static struct wait begin_wait(struct thread *self, int peer, uint32_t reasons, bool will_be_rung) {
    /* Requests that are still open need us too, whatever this call waits for. */
    if (self->open_requests) {
        reasons |= SENDING | RECEIVING;
        will_be_rung &= partners_will_ring(self);
    }
    return (struct wait){
        .self = self,
        .site = this_site(self, peer),
        .reasons = reasons | BY_NAME,
        .will_be_rung = will_be_rung,
        .hops = 1,
        .start = self->entered,
        .awake_until = MAX(self->entered + FIRST_SPIN, self->awake_until),
        .fastest_poll = MS,
    };
}

/* Being awake for every long wait would cost too much. Where no ring will come we expect the
 * shortest; else the second shortest, which one stray wait does not move. */
static nanoseconds expected_long_wait(const struct wait *wait) {
    nanoseconds first = NEVER, second = NEVER;
    for (const nanoseconds *each = wait->site->waits; each < wait->site->waits + HISTORY; each++) {
        if (*each < DEAR_WAIT) continue;
        second = MIN(second, MAX(first, *each));
        first = MIN(first, *each);
    }
    return wait->will_be_rung && second != NEVER ? second : first;
}

/* In a balanced program, waits are few and irregular: sleeping would save little, and cost time. */
static bool is_stray(const struct wait *wait) {
    int long_waits = 0;
    for (int i = 0; i < HISTORY; i++) long_waits += wait->site->waits[i] >= DEAR_WAIT;
    const bool seldom = 4 * wait->self->waited < wait->start - wait->self->lately;
    return seldom && wait->site->seen && long_waits < HISTORY - 1;
}

/* The time until the thread should be awake: 0 if that is now. */
static nanoseconds time_to_rest(const struct wait *wait) {
    if (node.crowded) return wait->elapsed < SHORT_WAIT ? 0 : NEVER;
    if (wait->elapsed < DEAR_WAIT && is_stray(wait)) return 0;
    const nanoseconds margin = wait->self->oversleep + 30 * US, *waits = wait->site->waits;
    const nanoseconds long_wait = expected_long_wait(wait);
    nanoseconds rest = NEVER;
    for (int i = 0; i < HISTORY; i++) {
        if (waits[i] >= DEAR_WAIT && waits[i] != long_wait) continue;
        const nanoseconds jitter = waits[i] / (waits[i] < DEAR_WAIT ? 16 : 512);
        if (wait->elapsed > MAX(waits[i] + 2 * jitter + 100 * US, SHORT_WAIT)) continue;
        rest = MIN(rest, MAX(waits[i] - jitter - margin - wait->elapsed, 0));
    }
    return rest;
}

/* Without a ring, a wait is overslept by up to one nap. So naps are short near its usual end. */
static nanoseconds unrung_nap(const struct wait *wait, nanoseconds expected) {
    if (expected) return expected / 6;
    nanoseconds length = wait->elapsed / 16;
    for (int i = 0; i < HISTORY; i++)
        length = MIN(length, llabs(wait->elapsed - wait->site->waits[i]) / 2);
    return length;
}

/* Where a ring will come, naps only keep MPI serving the other ranks. */
static nanoseconds nap(const struct wait *wait, nanoseconds rest) {
    const nanoseconds expected = rest == NEVER ? 0 : wait->elapsed + rest;
    const nanoseconds length = wait->will_be_rung ? MAX(wait->elapsed, expected)
                                                  : unrung_nap(wait, expected) / wait->hops;
    return MIN(MIN(MAX(length, LEAST_SLEEP), LONGEST_NAP), rest);
}

static void end_rest(struct wait *wait) {
    if (wait->polls_listening) stop_listening();
    wait->polls_listening = 0;
    if (!wait->slowed) return;
    restore_clock(wait->slowed);
    wait->slowed = NULL;
    wait->self->slowed += now() - wait->slowed_since;
}

static void slow_down(struct wait *wait) {
    const int cpu = sched_getcpu();
    if (wait->slowed && cpu == wait->cpu) return;
    end_rest(wait);
    wait->cpu = cpu;
    wait->slowed = lower_clock(cpu);
    wait->slowed_since = now();
}

static void fall_asleep(struct wait *wait, nanoseconds length) {
    if (!wait->polls_listening++) wait->heard = start_listening(wait->reasons);
    if (wait->polls_listening <= POLLS_BEFORE_SLEEP) return;
    struct thread *self = wait->self;
    const nanoseconds before = now();
    const bool rung = sleep_on_bell(wait->heard, length);
    const nanoseconds after = now(), late = after - before - length;
    end_rest(wait);
    self->asleep += after - before;
    wait->slept = true;
    wait->polls_awake = 0;
    wait->unseen = rung ? 0 : after - before;
    if (rung) {
        wait->awake_until = after + LINGER;
        /* Other ranks' traffic must not keep us up. */
        if (++wait->rings == MOST_RINGS) {
            wait->reasons &= BY_NAME | AT_GATE;
            wait->will_be_rung &= !!(wait->reasons & AT_GATE);
        }
    } else if (late >= 0) {
        self->oversleep = MIN(self->oversleep + (late > self->oversleep ? 9 * US : -US), 300 * US);
    }
}

/* Where ranks share CPUs, wall time would take another rank's turn for work. */
static nanoseconds poll_clock(nanoseconds time) {
    return node.crowded ? read_clock(CLOCK_THREAD_CPUTIME_ID) : time;
}

/* A slow poll has moved data, and more will follow. The first after a sleep are slow anyway. */
static void notice_work(struct wait *wait, nanoseconds time) {
    const bool cold = wait->polls_awake++ <= POLLS_BEFORE_SLEEP && wait->slept;
    if (!wait->poll_start) return;
    const nanoseconds poll = poll_clock(time) - wait->poll_start;
    wait->fastest_poll = MIN(wait->fastest_poll, poll);
    if (poll < 4 * wait->fastest_poll + (cold ? 40 * US : 2 * US)) return;
    const nanoseconds earned = MAX(wait->awake_until, time) + 4 * poll;
    wait->awake_until = MAX(wait->awake_until, MIN(earned, time + 2 * LINGER));
    if (earned > time + 2 * LINGER) wake_partners(wait->self);
}

static void idle(struct wait *wait) {
    nanoseconds time = now();
    wait->elapsed = time - wait->start;
    notice_work(wait, time);
    if (wait->polls_awake > POLLS_BEFORE_SLEEP) wait->unseen = 0;
    const nanoseconds rest = time < wait->awake_until ? 0 : time_to_rest(wait);
    const nanoseconds least = policy == LOWPOWER ? LEAST_SLEEP : wait->slowed ? 1 : LEAST_SLOWING;
    if (rest < least) {
        end_rest(wait);
        if (node.crowded) sched_yield();
    } else {
        policy == DVFS ? slow_down(wait) : fall_asleep(wait, nap(wait, rest));
        time = now();
    }
    wait->poll_start = poll_clock(time);
}

static void count_waiting(struct thread *self, nanoseconds start, nanoseconds elapsed) {
    self->waited += elapsed;
    const nanoseconds span = start + elapsed - self->lately;
    if (span < RECENT_PAST) return;
    self->waited *= 0.5 * RECENT_PAST / span;
    self->lately += span - RECENT_PAST / 2;
}

static void end_wait(struct wait *wait) {
    end_rest(wait);
    count_waiting(wait->self, wait->start, wait->elapsed);
    const bool was_long = wait->elapsed >= FIRST_SPIN;
    /* A thread that a busy spell has made too wary to sleep would never learn that it is over. */
    if (was_long && !wait->slept && wait->self->oversleep > USUAL_OVERSLEEP)
        wait->self->oversleep -= US;
    const nanoseconds overslept = MIN(wait->unseen / 2, 100 * US);
    remember(wait->site, was_long ? now() - wait->start - overslept : 0);
}

/* Poll by `test`, which sets `done`, until it succeeds or fails; the value is MPI's error code. */
#define POLL(wait, test)                                        \
    ({                                                          \
        int done = 0, error_;                                   \
        while (!(error_ = (test)) && !done) idle(wait);         \
        end_wait(wait);                                         \
        error_;                                                 \
    })
