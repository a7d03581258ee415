/* What a preloaded library needs in order to wrap functions without changing how a program runs.
 * Include it first, and build with build_preload(). */
#define _GNU_SOURCE
#include <features.h>
/* From glibc 2.38 on, these choose forms of strtol and sscanf that an older glibc lacks. */
#undef __GLIBC_USE_C2X_STRTOL
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#define __GLIBC_USE_C23_STRTOL 0

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "objects.h"
#include "weak.h"

/* For a library that is not loaded under the name that build_preload() gives it. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* A handle for dlsym, of the library that holds `address`. NULL for the executable and for our own
 * libraries, in which dlsym would find the wrappers again. */
static void *library_at(const void *address) {
    struct dl_phdr_info object;
    if (!object_at(address, &object) || !*object.dlpi_name || is_ours(&object)) return NULL;
    return dlopen(object.dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
}

/* The function that code at `caller` would reach by `name` without this library, or NULL.
 *
 * Interpreters load modules privately, where RTLD_NEXT does not look. Each may bring a library of
 * its own, and keeps it even if another becomes global later. After a tail call `caller` misleads,
 * so any other definition is the last resort. */
static inline void *next_definition(const char *name, const void *caller) {
    void *global = dlsym(RTLD_NEXT, name);
    if (global && position_of(global) <= MAX(objects_at_start, position_of(caller))) return global;
    void *library = library_at(caller), *found = (library ? dlsym(library, name) : NULL) ?: global;
    const char *path = found ? NULL : definer_of(name, next_definition);
    if (path && (library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD))) found = dlsym(library, name);
    dlerror(); /* the program must not take our failed searches for its own */
    return found;
}

/* The program has called a function that it lacks, and the loader would have ended it likewise. */
static inline void *required(void *function, const char *name) {
    if (function) return function;
    dprintf(STDERR_FILENO, "%s: undefined symbol: %s\n", program_invocation_name, name);
    _exit(127);
}

/* For a function that is called often: where the calls from a range of addresses go. A wrapper
 * keeps a list of these, which only grows, so that threads need no lock. */
struct binding {
    uintptr_t start, size;
    void *function, *wrapper; /* `wrapper` is for the library's own use */
    const struct binding *next;
};

static inline const struct binding *known_binding(const struct binding **list, const void *caller) {
    const struct binding *each = __atomic_load_n(list, __ATOMIC_ACQUIRE);
    while (each && (uintptr_t)caller - each->start >= each->size) each = each->next;
    return each;
}

static inline struct binding new_binding(const char *name, const void *caller) {
    struct binding binding = {.size = UINTPTR_MAX};
    binding.function = required(next_definition(name, caller), name);
    if (position_of(binding.function) <= objects_at_start) return binding; /* for every caller */
    binding.start = (uintptr_t)caller;
    binding.size = 1;
    struct dl_phdr_info object;
    if (object_at(caller, &object)) {
        const ElfW(Phdr) *code = segment_at(&object, PT_LOAD, (uintptr_t)caller);
        binding.start = object.dlpi_addr + code->p_vaddr;
        binding.size = code->p_memsz;
    }
    return binding;
}

static inline const struct binding *keep_binding(const struct binding **list, struct binding made) {
    struct binding *kept = malloc(sizeof *kept);
    if (!kept) abort();
    *kept = made;
    while (!__atomic_compare_exchange_n(list, &kept->next, kept, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        continue;
    return kept;
}

/* Define `name` as a wrapper; the function's body follows the macro.
 *
 * A program may test for MPI by `dlsym(RTLD_DEFAULT, "MPI_Init")`, and must not find a wrapper that
 * has nothing to wrap. So the symbol has two versions. The loader binds calls to the first, whereas
 * dlsym takes the default one, an indirect function that is null unless the real one is loaded. */
#define INTERPOSE(name, parameters)                                                  \
    int interposed_##name parameters;                                                \
    static __typeof__(&interposed_##name) resolve_##name(void) {                     \
        return definer_of(#name, resolve_##name) ? interposed_##name : NULL;         \
    }                                                                                \
    int interposed_if_real_##name parameters __attribute__((ifunc("resolve_" #name))); \
    __asm__(".symver interposed_" #name "," #name "@JOULEFRONT_LINKED\n"             \
            ".symver interposed_if_real_" #name "," #name "@@JOULEFRONT_LOOKED_UP"); \
    int interposed_##name parameters

/* In the body of a wrapper: the address in the program that the call came from. */
#define PROGRAMS_ADDRESS (joulefront_caller ?: __builtin_return_address(0))
