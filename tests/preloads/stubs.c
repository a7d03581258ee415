/* Serial stubs with handles of their own, and code that uses them. PART is 1, 2 or both (3). */
#include <stdio.h>

int MPI_Init(int *, char ***), MPI_Finalize(void);
int MPI_Allreduce(const double *, double *, int, const char *, const char *, const char *);

#if PART & 1
int MPI_Init(int *argc, char ***argv) { return argc || argv; }
int MPI_Finalize(void) { return 0; }
int MPI_Allreduce(const double *in, double *out, int count, const char *type, const char *op,
                  const char *comm) {
    *out = *in * count;
    return printf("%s %s %s ", type, op, comm) < 0;
}
#endif

#if PART & 2
int main(void) {
    double in = 7, out = 0;
    const int error = MPI_Init(NULL, NULL) || MPI_Allreduce(&in, &out, 1, "double", "sum", "world");
    printf("%g\n", out);
    fflush(stdout);
    return MPI_Finalize() || error;
}
#endif
