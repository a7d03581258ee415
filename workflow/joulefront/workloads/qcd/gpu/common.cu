/* What every run needs: sums, arithmetic on them, and moving sites to and from a message. */
#include "threads.h"

/* As in scalars.py. An operand with no `values` is its `constant`. */
enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, GREATER, SUM };
struct operand { const double *values; long stride; double constant; };
struct instruction { double *out; int count, operation; operand a, b; };
struct program { instruction line[LINES]; };

/* Of partials[blocks][columns]. Each of the `groups` of threads has a thread for each column. */
INLINE void add_up(double *sums, int columns, const double *partials, long blocks, int groups)
{
    __shared__ double of_threads[MOST_THREADS];
    const int i = threadIdx.x, threads = groups * columns;
    double sum = 0;
    if (i < threads)
        _Pragma("unroll 8") for (long n = i; n < blocks * columns; n += threads) sum += partials[n];
    for (; groups > 1; groups -= groups / 2) {
        const int kept = (groups - groups / 2) * columns, given = groups / 2 * columns;
        if (kept <= i && i < kept + given) of_threads[i] = sum;
        __syncthreads();
        if (i < given) sum += of_threads[kept + i];
    }
    if (i < columns) sums[i] = sum;
}

INLINE double value_of(operand o)
{
    return o.values ? o.values[o.stride * threadIdx.x] : o.constant;
}

KERNEL __launch_bounds__(MOST_THREADS) calculate(int lines, program p)
{
    for (int n = 0; n < lines; n++) {
        const instruction line = p.line[n];
        if (line.operation == SUM) {
            add_up(line.out, line.count, line.a.values, line.a.stride, line.b.stride);
        } else if (threadIdx.x < line.count) {
            const double a = value_of(line.a), b = value_of(line.b);
            line.out[threadIdx.x] = line.operation == ADD        ? a + b
                                    : line.operation == SUBTRACT ? a - b
                                    : line.operation == MULTIPLY ? a * b
                                    : line.operation == DIVIDE   ? a / b
                                                                 : a > b;
        }
        __syncthreads();
    }
}

/* message[i][component] = field[component][places[i]] */
KERNEL gather(int count, const int *places, int components, long stride, const double2 *field,
              double2 *message)
{
    const long i = thread_site();
    if (i >= count) return;
    for (int c = 0; c < components; c++)
        message[i * components + c] = field[c * stride + places[i]];
}

KERNEL scatter(int count, const int *places, int components, long stride, double2 *field,
               const double2 *message)
{
    const long i = thread_site();
    if (i >= count) return;
    for (int c = 0; c < components; c++)
        field[c * stride + places[i]] = message[i * components + c];
}
