/* What every run needs: sums, arithmetic on them, and moving sites to and from a message. */
#include "threads.h"

/* Block n adds up column n of partials[count][gridDim.x]. */
KERNEL __launch_bounds__(1024) add_up(int count, const double *partials, double *sums)
{
    double sum = 0;
    for (long i = threadIdx.x; i < count; i += blockDim.x)
        sum += partials[i * gridDim.x + blockIdx.x];
    sum_rows(sum, sums + blockIdx.x);
}

/* As in scalars.py. An operand with no `values` is its `constant`. */
enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, GREATER };
struct operand { const double *values; long stride; double constant; };
struct instruction { double *out; int count, operation; operand a, b; };
struct program { instruction line[LINES]; };

INLINE double value_of(operand o)
{
    return o.values ? o.values[o.stride * threadIdx.x] : o.constant;
}

KERNEL calculate(int lines, program p)
{
    for (int n = 0; n < lines; n++) {
        const instruction line = p.line[n];
        if (threadIdx.x < line.count) {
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
template <class T>
KERNEL gather(int count, const int *places, int components, long stride, const T *field, T *message)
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
