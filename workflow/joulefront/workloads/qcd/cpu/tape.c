/* Runs a tape of kernels, MPI calls and arithmetic on their coefficients, once or many times, in
   one parallel region. tape.py writes the tapes. Every thread does all the arithmetic, on registers
   of its own, so the threads meet only where a kernel needs what another one wrote. */
#include <omp.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, GREATER, COPY, KERNEL, MPI_CALL, MEET, STOP_UNLESS };
enum { ARGUMENTS = 12, MOST_SUMS = 16 }; /* the first registers are a thread's part of the sums */

typedef struct {
    int64_t operation, function, phase;
    int64_t out, count;   /* the registers that take the result */
    int64_t in_registers; /* a bit for each argument that numbers a register */
    int64_t arguments[ARGUMENTS];
} line;

typedef struct {
    const line *lines;
    int64_t length, registers, repeats;
    double *state; /* the registers after the sums, before the run and after it */
    int64_t state_length;
    double *log; /* takes the start of the state after each repeat */
    int64_t log_length;
    double *seconds; /* of each phase */
    int64_t spins;   /* else the threads wait in OpenMP's way */
    int64_t mpi_error;
} tape;

/* The 64-bit ABIs of Linux pass integers and pointers alike, and a callee ignores spare ones. */
typedef int function(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
                     int64_t, int64_t, int64_t, int64_t);

/* What a thread brings to a meeting. It has two, so that it may run ahead to the next meeting. */
typedef struct { _Alignas(64) long meeting; double busy_s, sums[MOST_SUMS]; } seat;

typedef struct {
    seat (*seats)[2];
    int thread, threads, spins;
    long meetings;
    double busy_s; /* in calls, since the last meeting */
} member;

static void wait_for(const seat *other, long meeting)
{
    enum { SPINS = 100000 }; /* a millisecond or so */
    for (long turn = 0; __atomic_load_n(&other->meeting, __ATOMIC_ACQUIRE) != meeting; turn++)
        if (turn > SPINS)
            nanosleep(&(struct timespec){.tv_nsec = 20000}, 0);
        else {
#if defined __x86_64__
            __builtin_ia32_pause();
#elif defined __aarch64__
            __asm__ volatile("yield");
#endif
        }
}

/* A barrier that also adds up the sums, in the threads' order, so that a run can be repeated to
   the bit. Returns how much longer than this thread the slowest one was busy. */
static double meet(member *me, double *sums, double *total, long count)
{
    const long meeting = ++me->meetings;
    seat *mine = &me->seats[me->thread][meeting % 2];
    double longest_s = mine->busy_s = me->busy_s;
    for (long k = 0; k < count; k++) mine->sums[k] = sums[k], total[k] = sums[k] = 0;
    __atomic_store_n(&mine->meeting, meeting, __ATOMIC_RELEASE);
    if (!me->spins) {
#pragma omp barrier
    }
    for (int thread = 0; thread < me->threads; thread++) {
        const seat *other = &me->seats[thread][meeting % 2];
        wait_for(other, meeting);
        for (long k = 0; k < count; k++) total[k] += other->sums[k];
        if (other->busy_s > longest_s) longest_s = other->busy_s;
    }
    me->busy_s = 0;
    return longest_s - mine->busy_s;
}

static int64_t argument(const line *l, int n, const double *registers)
{
    return l->in_registers >> n & 1 ? (int64_t)(registers + l->arguments[n]) : l->arguments[n];
}

/* The arguments are two arrays, each followed by its stride. */
static void calculate(const line *l, double *registers)
{
    const double *left = (const double *)argument(l, 0, registers);
    const double *right = (const double *)argument(l, 2, registers);
    for (long k = 0; k < l->count; k++) {
        const double a = left[k * l->arguments[1]], b = right[k * l->arguments[3]];
        registers[l->out + k] = l->operation == ADD        ? a + b
                                : l->operation == SUBTRACT ? a - b
                                : l->operation == MULTIPLY ? a * b
                                : l->operation == DIVIDE   ? a / b
                                : l->operation == GREATER  ? a > b
                                                           : a;
    }
}

static int call(const line *l, const double *registers)
{
    int64_t a[ARGUMENTS];
    for (int n = 0; n < ARGUMENTS; n++) a[n] = argument(l, n, registers);
    return ((function *)l->function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                     a[10], a[11]);
}

/* Returns 0 if the tape stops itself. A kernel's time is that of its slowest thread. Starting the
   threads, their meetings and the arithmetic are in no phase. */
static int run_once(tape *t, member *me, double *registers)
{
    const int leads = me->thread == 0;
    const line *const end = t->lines + t->length;
    for (const line *l = t->lines; l < end; l++) {
        double spent_s = 0;
        if (l->operation <= COPY)
            calculate(l, registers);
        else if (l->operation == STOP_UNLESS) {
            int any = 0;
            for (long k = 0; k < l->count; k++) any |= registers[l->out + k] != 0;
            if (!any) return 0;
        } else if (l->operation == MEET)
            spent_s = meet(me, registers, registers + l->out, l->count);
        else if (l->operation == KERNEL || (leads && !t->mpi_error)) {
            const double start_s = omp_get_wtime();
            const int status = call(l, registers);
            if (l->operation == MPI_CALL && status) t->mpi_error = status;
            me->busy_s += spent_s = omp_get_wtime() - start_s;
        }
        if (leads && spent_s) t->seconds[l->phase] += spent_s;
    }
    return 1;
}

/* Returns the number of repeats that ran to the end of the tape. */
long run(tape *t)
{
    const int most_threads = omp_get_max_threads();
    seat seats[most_threads][2];
    for (int thread = 0; thread < most_threads; thread++)
        seats[thread][0].meeting = seats[thread][1].meeting = 0;
    double last_state[t->state_length + 1];
    long all_done = 0;
#pragma omp parallel
    {
        const int threads = omp_get_num_threads();
        member me = {seats, omp_get_thread_num(), threads, t->spins || threads == 1, 0, 0};
        double registers[t->registers], *state = registers + MOST_SUMS;
        memset(registers, 0, MOST_SUMS * sizeof(double));
        memcpy(state, t->state, t->state_length * sizeof(double));
        long done = 0;
        for (; done < t->repeats && run_once(t, &me, registers); done++)
            if (me.thread == 0 && t->log_length)
                memcpy(t->log + done * t->log_length, state, t->log_length * sizeof(double));
        if (me.thread == 0) {
            memcpy(last_state, state, t->state_length * sizeof(double));
            all_done = done;
        }
    }
    memcpy(t->state, last_state, t->state_length * sizeof(double));
    return all_done;
}
