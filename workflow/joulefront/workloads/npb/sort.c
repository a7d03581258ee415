/* IS: keys are dealt into buckets, and then counted in one bucket at a time, within the cache. */
#include <omp.h>

#include "fetch.h"
#include "random.h"

enum { AHEAD = 1024, BATCH = 512, MOST_BUCKETS = 1024 };

void generate(long seed, long first, long count, long values, int *keys)
{
#pragma omp parallel for schedule(static)
    for (long done = 0; done < count; done += BATCH) {
        double r[4 * BATCH];
        Stream stream = stream_at(seed, 4 * (first + done), 1);
        draw(&stream, r, 4 * BATCH);
        for (long i = 0; i < BATCH && done + i < count; i++)
            keys[done + i] = values / 4 * (r[4 * i] + r[4 * i + 1] + r[4 * i + 2] + r[4 * i + 3]);
    }
}

/* Orders the keys by bucket, key >> shift. Thread t leaves its counts in sizes[t][bucket]. */
void deal(const int *keys, long count, long shift, long buckets, int *sizes, int *dealt)
{
#pragma omp parallel
    {
        const long thread = omp_get_thread_num(), threads = omp_get_num_threads();
        const long start = count * thread / threads, end = count * (thread + 1) / threads;
        int next[MOST_BUCKETS] = {0};
        for (long i = start; i < end; i++) {
            FETCH(keys + i + AHEAD);
            next[keys[i] >> shift]++;
        }
        memcpy(sizes + thread * buckets, next, buckets * sizeof *next);
#pragma omp barrier
        for (long bucket = 0, place = 0; bucket < buckets; bucket++)
            for (long other = 0; other < threads; other++) {
                if (other == thread)
                    next[bucket] = place;
                place += sizes[other * buckets + bucket];
            }
        for (long i = start; i < end; i++) {
            const int key = keys[i], place = next[key >> shift]++;
            FETCH(keys + i + AHEAD);
            FETCH(dealt + place + 16); /* the CPU cannot follow so many streams */
            dealt[place] = key;
        }
    }
}

/* For each value of these buckets, how many keys are smaller. A sender's keys of a bucket begin at
   starts[sender][bucket], and `before[bucket]` keys are in lower buckets. */
void rank_values(const int *keys, long senders, long buckets, const long *starts,
                 const long *before, long shift, int *ranks)
{
    const long width = 1 << shift;
#pragma omp parallel for schedule(dynamic)
    for (long bucket = 0; bucket < buckets; bucket++) {
        int *counts = memset(ranks + bucket * width, 0, width * sizeof *ranks);
        for (long part = bucket; part < senders * buckets; part += buckets)
            for (long i = starts[part]; i < starts[part + 1]; i++) {
                FETCH(keys + i + AHEAD);
                counts[keys[i] & (width - 1)]++;
            }
        for (long value = 0, smaller = before[bucket]; value < width; value++) {
            const int count = counts[value];
            counts[value] = smaller;
            smaller += count;
        }
    }
}
