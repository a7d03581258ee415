/* roofline_stream BYTES SECONDS: a threaded loop that only memory bandwidth holds back. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const long length = atol(argv[1]) / (3 * sizeof(double));
    double *a = malloc(3 * length * sizeof *a), *b = a + length, *c = b + length;
    if (!a) return 1;
#pragma omp parallel for
    for (long i = 0; i < length; i++) a[i] = b[i] = c[i] = 1;
    for (const double end = omp_get_wtime() + atof(argv[2]); omp_get_wtime() < end;)
#pragma omp parallel for
        for (long i = 0; i < length; i++) a[i] += b[i] * c[i];
    printf("%g\n", a[length / 2]);
}
