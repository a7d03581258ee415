/* Read the symbol tables of the objects that a process has loaded.
 *
 * dlopen and dlsym cannot do this while objects are being initialised: opening one would run its
 * constructors out of order. */

/* Only our preloaded libraries define this, and all of them share the first one's. While one of
 * them passes a call on to the next, it holds the address in the program that the call came from. */
__thread const void *joulefront_caller __attribute__((tls_model("initial-exec")));

typedef const struct dl_phdr_info *Object;

static const ElfW(Phdr) *segment_at(Object object, ElfW(Word) type, uintptr_t address) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == type &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* An entry of the object's dynamic section, or 0. */
static uintptr_t dynamic_value(Object object, ElfW(Sxword) tag) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
        const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the object's base to these addresses, except where the section is read-only. */
static const void *dynamic_table(Object object, ElfW(Sxword) tag) {
    const uintptr_t address = dynamic_value(object, tag);
    if (!address) return NULL;
    return (void *)(segment_at(object, PT_LOAD, address) ? address : object->dlpi_addr + address);
}

static bool defines(Object object, const char *name) {
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH), *old = dynamic_table(object, DT_HASH);
    uint32_t first = 0, end = old ? old[1] : 0; /* the symbols that may have this name */
    if (gnu && gnu[0]) {
        uint32_t hash = 5381;
        for (const char *letter = name; *letter; letter++) hash = 33 * hash + (uint8_t)*letter;
        const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(gnu + 4) + gnu[2]);
        const uint32_t *chains = buckets + gnu[0];
        first = end = buckets[hash % gnu[0]];
        while (first && !(chains[end++ - gnu[1]] & 1)) continue;
    }
    for (uint32_t i = first; symbols && names && i < end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, name))
            return true;
    return false;
}

static bool is_ours(Object object) { return defines(object, "joulefront_caller"); }

struct search {
    const char *name;
    uintptr_t address;
    struct dl_phdr_info found;
    int passed; /* objects */
};

static int match_definition(struct dl_phdr_info *object, size_t size, void *given) {
    (void)size;
    struct search *search = given;
    if (search->address) {
        if (segment_at(object, PT_LOAD, search->address)) search->address = 0;
        return 0;
    }
    if (!defines(object, search->name) || is_ours(object)) return 0;
    search->found.dlpi_name = object->dlpi_name;
    return 1;
}

/* The path of the first of the program's objects that defines `name`, or NULL. If `after` is an
 * address, only the objects that were loaded after the one that holds it count. */
static const char *definer_of(const char *name, const void *after) {
    struct search search = {.name = name, .address = (uintptr_t)after};
    return dl_iterate_phdr(match_definition, &search) ? search.found.dlpi_name : NULL;
}

static int match_address(struct dl_phdr_info *object, size_t size, void *given) {
    (void)size;
    struct search *search = given;
    search->passed++;
    search->found.dlpi_addr = object->dlpi_addr;
    search->found.dlpi_name = object->dlpi_name;
    search->found.dlpi_phdr = object->dlpi_phdr;
    search->found.dlpi_phnum = object->dlpi_phnum;
    return segment_at(object, PT_LOAD, search->address) != NULL;
}

/* False for an address in no object, such as code that was compiled at run time. */
static bool object_at(const void *address, struct dl_phdr_info *object) {
    struct search search = {.address = (uintptr_t)address};
    const bool is_found = dl_iterate_phdr(match_address, &search);
    *object = search.found;
    return is_found;
}

/* The objects count from 1, in the order of loading. For an address in none, their number. */
static int position_of(const void *address) {
    struct search search = {.address = (uintptr_t)address};
    dl_iterate_phdr(match_address, &search);
    return search.passed;
}

static int objects_at_start = INT_MAX;

__attribute__((constructor)) static void count_objects(void) {
    objects_at_start = position_of(NULL);
}
