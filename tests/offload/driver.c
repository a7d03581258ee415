/* A stand-in for libcuda.so.1, with as much as GCC's OpenACC runtime calls. It runs no kernel, and
   writes each allocation, copy and launch as a line to the file $DRIVER_LOG.

   With $DRIVER_PRETENDS, the program's test of its device gets the answer that a GPU would give. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *log_file;
static void *context;
static struct {
    char *start;
    size_t bytes;
} allocations[64];

#define LOG(...) (fprintf(log_file, __VA_ARGS__), 0)
#define SUCCEEDS(name) int name() { return 0; }
#define GIVES(name, type, value) int name(type *out) { return *out = value, 0; }

SUCCEEDS(cuCtxDestroy_v2) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuLinkCreate) SUCCEEDS(cuLinkCreate_v2) SUCCEEDS(cuLinkAddData) SUCCEEDS(cuLinkAddData_v2)
SUCCEEDS(cuLinkComplete) SUCCEEDS(cuLinkDestroy) SUCCEEDS(cuModuleLoad) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuStreamCreate) SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamQuery) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuDeviceTotalMem_v2)
GIVES(cuDeviceGetCount, int, 1) GIVES(cuDeviceGet, int, 0) GIVES(cuCtxGetDevice, int, 0)
GIVES(cuDriverGetVersion, int, 13000) GIVES(cuCtxGetCurrent, void *, context)
GIVES(cuCtxCreate_v2, void *, context = &context) GIVES(cuModuleLoadData, void *, &context)

/* The runtime wants to find these, but a call would be a copy that the log misses. */
#define NEVER(name) int name() { abort(); }
NEVER(cuMemcpy) NEVER(cuMemcpyHtoDAsync_v2) NEVER(cuMemcpyDtoHAsync_v2) NEVER(cuMemcpyDtoDAsync_v2)
NEVER(cuMemAllocHost_v2) NEVER(cuMemFreeHost) NEVER(cuMemHostGetDevicePointer_v2)
NEVER(cuMemGetInfo_v2) NEVER(cuStreamAddCallback) NEVER(cuStreamWaitEvent) NEVER(cuEventCreate)
NEVER(cuEventDestroy_v2) NEVER(cuEventElapsedTime) NEVER(cuEventQuery) NEVER(cuEventRecord)
NEVER(cuEventSynchronize)

int cuInit(void)
{
    const char *path = getenv("DRIVER_LOG");
    log_file = log_file ? log_file : fopen(path ? path : "/dev/null", "w");
    return 0;
}

int cuGetErrorString(int code, const char **text) { return *text = code ? "error" : "none", 0; }
int cuModuleGetGlobal_v2(void) { return 500; /* not found */ }
int cuModuleGetFunction(char **out, void *, const char *name) { return !(*out = strdup(name)); }
int cuFuncGetAttribute(int *value, int which) { return *value = which == 0 ? 1024 : 32, 0; }
int cuOccupancyMaxPotentialBlockSize(int *grid, int *size) { return *grid = 216, *size = 1024, 0; }
int cuDeviceGetName(char *name) { return !strcpy(name, "stand-in"); }
int cuDeviceGetUuid_v2(char *uuid) { return !memcpy(uuid, "zero\0byte inside", 16); }

int cuDeviceGetAttribute(int *value, int which)
{
    enum { BLOCK_THREADS = 1, WARP = 10, BLOCK_REGISTERS = 12, MULTIPROCESSORS = 16,
           COMPUTE_MODE = 20, RESIDENT_THREADS = 39, REGISTERS = 82 };
    *value = which == BLOCK_THREADS                           ? 1024
             : which == WARP                                  ? 32
             : which == BLOCK_REGISTERS || which == REGISTERS ? 65536
             : which == MULTIPROCESSORS                       ? 108
             : which == RESIDENT_THREADS                      ? 2048
                                                              : which != COMPUTE_MODE;
    return 0;
}

int cuMemAlloc_v2(char **address, size_t bytes)
{
    int i = 0;
    while (allocations[i].start)
        i++;
    *address = allocations[i].start = calloc(1, allocations[i].bytes = bytes);
    return LOG("allocate %d\n", i);
}

static int holding(const char *address)
{
    for (int i = 0; i < 64; i++)
        if (allocations[i].start && (size_t)(address - allocations[i].start) < allocations[i].bytes)
            return i;
    abort();
}

int cuMemGetAddressRange_v2(char **start, size_t *bytes, char *address)
{
    const int i = holding(address);
    return *start = allocations[i].start, *bytes = allocations[i].bytes, 0;
}

int cuMemFree_v2(char *address)
{
    const int i = holding(address);
    free(address);
    allocations[i].start = NULL;
    return LOG("free %d\n", i);
}

int cuMemcpyHtoD_v2(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return LOG("upload %d %zu\n", holding(to), bytes);
}

int cuMemcpyDtoH_v2(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return LOG("download %d %zu\n", holding(from), bytes);
}

int cuLaunchKernel(const char *name, unsigned gangs, unsigned, unsigned, unsigned lanes,
                   unsigned workers, unsigned, unsigned, void *, int ****arguments)
{
    if (getenv("DRIVER_PRETENDS") && strstr(name, "runs_on_gpu"))
        ***arguments[0] = 1;
    return LOG("launch %.*s %u %u %u\n", (int)strcspn(name, "$"), name, gangs, workers, lanes);
}
