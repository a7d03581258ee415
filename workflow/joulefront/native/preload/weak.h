/* A program may test for MPI or OpenMP by a weak reference: `if (MPI_Init) ...`.
 *
 * The loader binds that reference to our wrapper even if there is no function to wrap. Such
 * references are set back to null, as they would be without us. */

static bool may_be_wrapped(const char *name) {
    return !strncmp(name, "MPI_", 4) || !strncmp(name, "PMPI_", 5) || !strncmp(name, "GOMP_", 5);
}

static void clear_reference(Object object, uintptr_t address) {
    const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, address);
    if (!segment || !(segment->p_flags & PF_W)) return;
    /* The loader has write-protected the pages that end within PT_GNU_RELRO. */
    const uintptr_t page_size = getauxval(AT_PAGESZ), page = address & -page_size;
    const bool is_protected = segment_at(object, PT_GNU_RELRO, address) &&
                              segment_at(object, PT_GNU_RELRO, page + page_size - 1);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE)) return;
    *(void **)address = NULL;
    if (is_protected) mprotect((void *)page, page_size, PROT_READ);
}

static int clear_weak_references(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    const Elf64_Rela *relocations = dynamic_table(object, DT_RELA);
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (sizeof(void *) != 8 || !relocations || !symbols) return 0;
    const size_t count = dynamic_value(object, DT_RELASZ) / sizeof *relocations;
    for (size_t i = dynamic_value(object, DT_RELACOUNT); i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_WEAK) continue;
        const char *name = names + symbol->st_name;
        if (may_be_wrapped(name) && !definer_of(name, NULL))
            clear_reference(object, object->dlpi_addr + relocations[i].r_offset);
    }
    return 0;
}

/* Each object calls this hook of gprof, if it exists, just before its own constructors. So it also
 * reaches a plugin that is loaded later. */
void __gmon_start__(void) {
    struct dl_phdr_info object;
    if (object_at(__builtin_return_address(0), &object)) clear_weak_references(&object, 0, NULL);
}

/* A program that is built for gprof has the hook itself, and some objects do not call it. */
__attribute__((constructor)) static void clear_all_weak_references(void) {
    dl_iterate_phdr(clear_weak_references, NULL);
}
