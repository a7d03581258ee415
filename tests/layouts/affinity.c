/* Preloaded into a launcher, this stands in for the kernel of a node with $PRETENDED_CPUS CPUs.
 * The CPUs that a process is bound to are written to a file in $AFFINITIES, named by its id. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
    (void)process;
    CPU_ZERO_S(size, set);
    for (int cpu = 0; cpu < atoi(getenv("PRETENDED_CPUS")); cpu++) CPU_SET_S(cpu, size, set);
    return 0;
}

int sched_setaffinity(pid_t process, size_t size, const cpu_set_t *set) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("AFFINITIES"), process ? process : getpid());
    FILE *file = fopen(path, "w");
    if (!file) return -1;
    for (size_t cpu = 0; cpu < 8 * size; cpu++)
        if (CPU_ISSET_S(cpu, size, set)) fprintf(file, "%zu,", cpu);
    return fclose(file);
}
