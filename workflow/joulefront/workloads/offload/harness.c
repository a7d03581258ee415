/* Runs an OpenACC version as cuda.py runs a CUDA one, and prints its tally as JSON.

   Usage: PROGRAM NAME plain|optimised PASSES SECONDS FOLDER [NUMBER=VALUE ...]
   It reads an array from FOLDER/ARRAY.in, and leaves what was copied back in FOLDER/ARRAY.out.
   It is a program of its own because OpenACC ends the process when it finds no GPU. */
#include "harness.h"

#include <dlfcn.h>
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { MOST_ARRAYS = 16, MOST_KERNELS = 8, EMPTY_LAUNCHES = 200 };

#define BENCHMARKS(X)                                                                              \
    X(backprop) X(bfs) X(cfd) X(hotspot) X(lavamd) X(lud) X(nn) X(nw) X(pathfinder) X(srad)       \
    X(dslash)
#define DECLARE(name) void name(void);
BENCHMARKS(DECLARE)

typedef struct {
    const char *name;
    long calls, bytes;
    double seconds;
} Count;

int optimised;
static const char *folder;
static char **numbers;
static Array arrays[MOST_ARRAYS + 1];
static double kernel_start;
static int (*synchronize)(void);
static struct Tally {
    Count passes, uploads, downloads, empty, kernels[MOST_KERNELS + 1];
} tally;

static void fail(const char *problem, const char *name)
{
    fprintf(stderr, "%s '%s'\n", problem, name);
    exit(1);
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* As for CUDA, once the GPU is idle. OpenACC has no such wait, and a copy from pageable memory
   may return before its data has arrived. */
static double now(void)
{
    if (synchronize && synchronize())
        fail("an error on the GPU in", "cuCtxSynchronize");
    return seconds_of(CLOCK_MONOTONIC);
}

static void add(Count *count, double start, size_t bytes)
{
    count->seconds += now() - start;
    count->bytes += bytes;
    count->calls++;
}

int number(const char *name)
{
    const size_t length = strlen(name);
    for (char **word = numbers; *word; word++)
        if (!strncmp(*word, name, length) && (*word)[length] == '=')
            return atoi(*word + length + 1);
    fail("no number", name);
    return 0;
}

static FILE *open_array(const char *name, const char *suffix, const char *mode)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%s", folder, name, suffix);
    FILE *file = fopen(path, mode);
    if (!file)
        fail("cannot open", path);
    return file;
}

/* The warm-up loads it. */
Array *array(const char *name)
{
    Array *a = arrays;
    for (; a->name; a++)
        if (!strcmp(a->name, name))
            return a;
    FILE *file = open_array(name, "in", "rb");
    struct stat status;
    fstat(fileno(file), &status);
    const size_t bytes = status.st_size;
    void *input = malloc(bytes);
    *a = (Array){name, bytes, acc_malloc(bytes), input, input, malloc(bytes)};
    if (!a->device || !a->input || !a->output || fread(input, 1, bytes, file) != bytes)
        fail("too little memory for", name);
    fclose(file);
    return a;
}

Array row_of(const Array *whole, int row, int rows)
{
    const size_t bytes = whole->bytes / rows;
    return (Array){whole->name, bytes, (char *)whole->device + row * bytes,
                   (char *)whole->host + row * bytes, NULL, NULL};
}

void swap(Array **a, Array **b)
{
    Array *first = *a;
    *a = *b, *b = first;
}

static void upload(Array **list)
{
    for (Array *a; (a = *list); list++) {
        const double start = now();
        acc_memcpy_to_device(a->device, a->host, a->bytes);
        add(&tally.uploads, start, a->bytes);
    }
}

static void download(Array **list)
{
    for (Array *a; (a = *list); list++) {
        const double start = now();
        acc_memcpy_from_device(a->host = a->output, a->device, a->bytes);
        add(&tally.downloads, start, a->bytes);
    }
}

void to_device(Array **list)
{
    if (optimised)
        upload(list);
}

void to_host(Array **list)
{
    if (optimised)
        download(list);
}

void begin_kernel(Array **reads)
{
    if (!optimised)
        upload(reads);
    kernel_start = now();
}

void end_kernel(const char *name, Array **writes)
{
    Count *count = tally.kernels;
    while (count->name && strcmp(count->name, name))
        count++;
    count->name = name;
    add(count, kernel_start, 0);
    if (!optimised)
        download(writes);
}

static void pass(void (*benchmark)(void))
{
    for (Array *a = arrays; a->name; a++)
        a->host = a->input;
    const double start = now();
    benchmark();
    add(&tally.passes, start, 0);
}

static void mark(const char *edge)
{
    const char *path = getenv("JOULEFRONT_MARKS");
    FILE *file = path && *path ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%s timed %.6f %.6f\n", edge, seconds_of(CLOCK_REALTIME),
                seconds_of(CLOCK_PROCESS_CPUTIME_ID));
        fclose(file);
    }
}

/* Asks from inside a kernel: the runtime falls back to the host without a word. */
static int runs_on_gpu(void)
{
    int on_gpu = 0;
#pragma acc parallel num_gangs(1) copy(on_gpu)
    on_gpu = acc_on_device(acc_device_nvidia);
    return on_gpu;
}

static void empty_launch(const char *unused)
{
#pragma acc parallel num_gangs(1) deviceptr(unused)
    if (!unused)
        (void)*(volatile const char *)unused;
}

static void print_count(const char *before, const char *name, const Count *count)
{
    printf("%s\"%s\": [%ld, %ld, %.9g]", before, name, count->calls, count->bytes, count->seconds);
}

static void print_tally(int on_gpu)
{
    const char *name = on_gpu ? acc_get_property_string(acc_get_device_num(acc_device_nvidia),
                                                        acc_device_nvidia, acc_property_name)
                              : NULL;
    printf("{\"on_gpu\": %d, \"device_name\": \"%s\", ", on_gpu, name ? name : "");
#ifdef __NVCOMPILER
    printf("\"compiler\": \"nvc %d.%d\"", __NVCOMPILER_MAJOR__, __NVCOMPILER_MINOR__);
#else
    printf("\"compiler\": \"gcc %d.%d\"", __GNUC__, __GNUC_MINOR__);
#endif
    printf(", \"sources\": \"%llx\"", SOURCES_DIGEST);
    print_count(", ", "passes", &tally.passes);
    print_count(", ", "uploads", &tally.uploads);
    print_count(", ", "downloads", &tally.downloads);
    print_count(", ", "empty", &tally.empty);
    for (Count *count = tally.kernels; count->name; count++)
        print_count(count == tally.kernels ? ", \"kernels\": {" : ", ", count->name, count);
    printf("}}\n");
}

static void save_outputs(void)
{
    for (Array *a = arrays; a->name; a++)
        if (a->host == a->output) {
            FILE *file = open_array(a->name, "out", "wb");
            if (fwrite(a->output, 1, a->bytes, file) != a->bytes || fclose(file))
                fail("no room on the disk for", a->name);
        }
}

int main(int argc, char **argv)
{
    void (*benchmark)(void) = NULL;
#define CHOOSE(name) benchmark = argc > 5 && !strcmp(argv[1], #name) ? name : benchmark;
    BENCHMARKS(CHOOSE)
    if (!benchmark)
        fail("usage:", "NAME plain|optimised PASSES SECONDS FOLDER [NUMBER=VALUE ...]");
    optimised = !strcmp(argv[2], "optimised"), folder = argv[5], numbers = argv + 6;

    const int on_gpu = runs_on_gpu();
    if (on_gpu)
        synchronize = (int (*)(void))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxSynchronize");
    pass(benchmark);
    tally = (struct Tally){0};
    if (on_gpu)
        mark("begin");
    do
        pass(benchmark);
    while (on_gpu && (tally.passes.calls < atol(argv[3]) || tally.passes.seconds < atof(argv[4])));
    if (on_gpu)
        mark("end");
    empty_launch(arrays->device);
    for (int i = 0; i < EMPTY_LAUNCHES; i++) {
        const double start = now();
        empty_launch(arrays->device);
        add(&tally.empty, start, 0);
    }
    save_outputs();
    print_tally(on_gpu);
    return 0;
}
