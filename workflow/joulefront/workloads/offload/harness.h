/* What an OpenACC version is written against.

   Arrays move through acc_memcpy and reach the loops by `deviceptr`, because a data clause's copies
   can be neither counted nor timed. The copies are those that the clauses would make: in the plain
   version each kernel copies its own arrays, and in the optimised one a data region does. */
#pragma once
#include <stddef.h>

typedef struct {
    const char *name;
    size_t bytes;
    void *device;
    void *host;           /* the latest values on the host: `input`, until a copy fills `output` */
    void *input, *output; /* apart, so that every pass starts from the same values */
} Array;

extern int optimised;

int number(const char *name);
Array *array(const char *name);
Array row_of(const Array *whole, int row, int rows); /* to be read */
void swap(Array **a, Array **b);

#define ARRAYS(...) ((Array *[]){__VA_ARGS__, NULL})

/* The edges of the data region and the updates within it. The plain version needs neither. */
void to_device(Array **arrays);
void to_host(Array **arrays);

void begin_kernel(Array **reads);
void end_kernel(const char *name, Array **writes);

/* Calls NAME_plain or NAME_optimised. An array that is written only in part is also read. */
#define KERNEL(name, reads, writes, ...)                                                           \
    (begin_kernel(reads), (optimised ? name##_optimised : name##_plain)(__VA_ARGS__),              \
     end_kernel(#name, writes))
