#include "backprop.h"
#include "../harness.h"

static void forward_plain(int n, int parts, const float *x, const float *weights, float *sums)
{
    const int each = (n + parts - 1) / parts;
#pragma acc parallel loop collapse(2) deviceptr(x, weights, sums)
    for (int part = 0; part < parts; part++)
        for (int j = 0; j < HIDDEN; j++)
            sums[part * HIDDEN + j] =
                weighted_sum(x, weights, j, part * each, smaller(n, (part + 1) * each), 1);
}

static void adjust_plain(int n, const float *x, const float *delta, float *weights, float *changes)
{
#pragma acc parallel loop deviceptr(x, delta, weights, changes)
    for (int k = 0; k < n * HIDDEN; k++)
        adjust(x[k / HIDDEN], delta[k % HIDDEN], weights + k, changes + k);
}

/* The parts take turns at the rows, so that all threads together read one run of weights. */
static void forward_optimised(int n, int parts, const float *x, const float *weights, float *sums)
{
#pragma acc parallel loop gang vector vector_length(128) deviceptr(x, weights, sums)
    for (int k = 0; k < parts * HIDDEN; k++)
        sums[k] = weighted_sum(x, weights, k % HIDDEN, k / HIDDEN, n, parts);
}

static void adjust_optimised(int n, const float *x, const float *delta, float *weights,
                             float *changes)
{
#pragma acc parallel loop gang vector vector_length(256) deviceptr(x, delta, weights, changes)
    for (int k = 0; k < n * HIDDEN; k++)
        adjust(x[k / HIDDEN], delta[k % HIDDEN], weights + k, changes + k);
}

/* From the hidden layer to the one output, whose target is 0.1, and back. */
static void hidden_errors(int parts, const float *sums, const float *to_output, float *delta)
{
    double hidden[HIDDEN] = {0}, output = 0;
    for (int part = 0; part < parts; part++)
        for (int j = 0; j < HIDDEN; j++)
            hidden[j] += sums[part * HIDDEN + j];
    for (int j = 0; j < HIDDEN; j++) {
        hidden[j] = 1 / (1 + exp(-hidden[j]));
        output += hidden[j] * to_output[j];
    }
    output = 1 / (1 + exp(-output));
    const double error = output * (1 - output) * (0.1 - output);
    for (int j = 0; j < HIDDEN; j++)
        delta[j] = hidden[j] * (1 - hidden[j]) * to_output[j] * error;
}

void backprop(void)
{
    const int n = number("units"), parts = number("parts");
    Array *x = array("x"), *weights = array("weights"), *changes = array("changes");
    Array *sums = array("sums"), *delta = array("delta");
    to_device(ARRAYS(x, weights, changes));
    KERNEL(forward, ARRAYS(x, weights), ARRAYS(sums), n, parts, x->device, weights->device,
           sums->device);
    to_host(ARRAYS(sums));
    hidden_errors(parts, sums->host, array("to_output")->host, delta->host);
    to_device(ARRAYS(delta));
    KERNEL(adjust, ARRAYS(x, delta, weights, changes), ARRAYS(weights, changes), n, x->device,
           delta->device, weights->device, changes->device);
    to_host(ARRAYS(weights, changes));
}
