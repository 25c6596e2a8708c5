/* Reads the dynamic sections of images in memory. The loader has accepted them, so they are
 * trusted. */
#include "servlet/linker/elf_image.h"

#include "base/must.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    VERSION_INDEX = 0x7fff, /* the two parts of an entry in the table of versions */
    VERSION_HIDDEN = 0x8000,
};

static void *pointer_to(uintptr_t address) {
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers */
}

/* ---- The dynamic section ---- */

/* The entry at `index` among those with that tag, or NULL. */
static const ElfW(Dyn) * entry_of(const struct image *image, int64_t tag, size_t index) {
    for (const ElfW(Dyn) *entry = image->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag && index-- == 0)
            return entry;
    return NULL;
}

/* glibc adds the base to some of these entries in place, and leaves the others as offsets. */
static const void *table_of(const struct image *image, int64_t tag) {
    const ElfW(Dyn) *entry = entry_of(image, tag, 0);
    if (!entry)
        return NULL;
    return pointer_to(entry->d_un.d_ptr + (entry->d_un.d_ptr < image->base ? image->base : 0));
}

static const char *string_of(const struct image *image, int64_t tag, size_t index) {
    const ElfW(Dyn) *entry = entry_of(image, tag, index);
    return entry ? image->strings + entry->d_un.d_val : NULL;
}

const char *image_needed(const struct image *image, size_t index) {
    return string_of(image, DT_NEEDED, index);
}

/* ---- The list of images ---- */

static int add_image(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct images *images = argument;
    struct image image = {.path = info->dlpi_name,
                          .base = info->dlpi_addr,
                          .segments = info->dlpi_phdr,
                          .segment_count = info->dlpi_phnum,
                          .tls_id = info->dlpi_tls_modid};
    for (size_t i = 0; i < image.segment_count; i++)
        if (image.segments[i].p_type == PT_DYNAMIC)
            image.dynamic = pointer_to(image.base + image.segments[i].p_vaddr);
    image.strings = table_of(&image, DT_STRTAB);
    image.symbols = table_of(&image, DT_SYMTAB);
    image.gnu_hash = table_of(&image, DT_GNU_HASH);
    image.sysv_hash = table_of(&image, DT_HASH);
    image.versions = table_of(&image, DT_VERSYM);
    images->items = must(realloc(images->items, (images->count + 1) * sizeof image));
    images->items[images->count++] = image;
    return 0;
}

struct images images_list(void) {
    struct images images = {0};
    dl_iterate_phdr(add_image, &images);
    return images;
}

const struct image *images_named(const struct images *images, const char *name) {
    for (size_t i = 0; i < images->count; i++) {
        const struct image *image = &images->items[i];
        const char *soname = string_of(image, DT_SONAME, 0);
        if (strcmp(image->path, name) == 0 ||
            strcmp(soname ? soname : basename(image->path), name) == 0)
            return image;
    }
    return NULL;
}

static const ElfW(Phdr) * segment_at(const struct image *image, uint32_t type, uintptr_t address) {
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type == type && address - image->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

const struct image *images_holding(const struct images *images, const void *address) {
    for (size_t i = 0; i < images->count; i++)
        if (segment_at(&images->items[i], PT_LOAD, (uintptr_t)address))
            return &images->items[i];
    return NULL;
}

/* ---- Definitions ---- */

/* The indexes of the symbols that may have a name. */
struct candidates {
    size_t first, end;
};

/* The table has a head of four words, a Bloom filter, the buckets, and a word for each symbol whose
 * lowest bit marks the last of its bucket. */
static struct candidates gnu_bucket(const uint32_t *table, const char *name) {
    uint64_t hash = 5381;
    for (; *name; name++)
        hash = (hash * 33 + (unsigned char)*name) & UINT32_MAX;
    uint32_t bucket_count = table[0], first_hashed = table[1];
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    size_t first = bucket_count ? buckets[hash % bucket_count] : 0, last = first;
    if (first == 0)
        return (struct candidates){0};
    while (!(buckets[bucket_count + last - first_hashed] & 1))
        last++;
    return (struct candidates){first, last + 1};
}

const elf_symbol *image_definition(const struct image *image, const char *name,
                                   const elf_symbol *previous) {
    struct candidates range = {0};
    if (image->gnu_hash)
        range = gnu_bucket(image->gnu_hash, name);
    else if (image->sysv_hash) /* rare, so all its symbols are tried */
        range.end = image->sysv_hash[1];
    if (previous)
        range.first = (size_t)(previous - image->symbols) + 1;
    for (size_t i = range.first; i < range.end; i++) {
        const elf_symbol *symbol = &image->symbols[i];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
            strcmp(image->strings + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

/* ---- Versions ---- */

/* The records of versions are chained by offsets, of which 0 is the end. */
static const void *follow(const void *record, size_t offset) {
    return offset ? (const char *)record + offset : NULL;
}

static unsigned version_entry(const struct image *image, const elf_symbol *symbol) {
    return image->versions ? image->versions[symbol - image->symbols] : VER_NDX_GLOBAL;
}

const char *image_version(const struct image *image, const elf_symbol *symbol) {
    unsigned index = version_entry(image, symbol) & VERSION_INDEX;
    if (index <= VER_NDX_GLOBAL)
        return NULL;
    for (const ElfW(Verdef) *own = table_of(image, DT_VERDEF); own; own = follow(own, own->vd_next))
        if (own->vd_ndx == index)
            return image->strings + ((const ElfW(Verdaux) *)follow(own, own->vd_aux))->vda_name;
    for (const ElfW(Verneed) *file = table_of(image, DT_VERNEED); file;
         file = follow(file, file->vn_next))
        for (const ElfW(Vernaux) *need = follow(file, file->vn_aux); need;
             need = follow(need, need->vna_next))
            if ((need->vna_other & VERSION_INDEX) == index)
                return image->strings + need->vna_name;
    return NULL;
}

bool image_is_default_version(const struct image *image, const elf_symbol *symbol) {
    return !(version_entry(image, symbol) & VERSION_HIDDEN);
}

/* ---- References ---- */

static size_t relocation_count(const struct image *image, int64_t size_tag) {
    const ElfW(Dyn) *size = entry_of(image, size_tag, 0);
    return size ? size->d_un.d_val / sizeof(ElfW(Rela)) : 0;
}

bool image_next_reference(const struct image *image, size_t *position,
                          struct reference *reference) {
    if (sizeof(void *) < sizeof(uint64_t)) /* a 32-bit processor's tables have another format */
        return false;
    const ElfW(Rela) *data = table_of(image, DT_RELA), *calls = table_of(image, DT_JMPREL);
    size_t data_count = relocation_count(image, DT_RELASZ);
    for (size_t end = data_count + relocation_count(image, DT_PLTRELSZ); *position < end;) {
        size_t i = (*position)++;
        const ElfW(Rela) *relocation = i < data_count ? &data[i] : &calls[i - data_count];
        const elf_symbol *symbol = &image->symbols[ELF64_R_SYM(relocation->r_info)];
        if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
            ELF64_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT)
            continue;
        *reference =
            (struct reference){image, relocation, symbol, image->strings + symbol->st_name};
        return true;
    }
    return false;
}

static uintptr_t address_of(const struct image *image, const elf_symbol *symbol) {
    uintptr_t address = symbol->st_value + (symbol->st_shndx == SHN_ABS ? 0 : image->base);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
        return address;
    uintptr_t (*choose_for_processor)(unsigned long) = pointer_to(address);
    return choose_for_processor(getauxval(AT_HWCAP));
}

/* The loader has made the whole pages of the RELRO segment read-only. */
static int protection_at(const struct image *image, uintptr_t address, uintptr_t page_end) {
    const ElfW(Phdr) *relro = segment_at(image, PT_GNU_RELRO, address);
    if (relro && page_end <= image->base + relro->p_vaddr + relro->p_memsz)
        return PROT_READ;
    uint32_t flags = segment_at(image, PT_LOAD, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

static bool store(const struct image *image, uintptr_t address, uintptr_t value) {
    if (memcmp(pointer_to(address), &value, sizeof value) == 0)
        return true;
    uintptr_t page_size = (uintptr_t)getpagesize(), page = address - address % page_size;
    size_t size = address + sizeof value - page;
    int protection = protection_at(image, address, page + page_size);
    bool is_locked = !(protection & PROT_WRITE);
    if (is_locked && mprotect(pointer_to(page), size, PROT_READ | PROT_WRITE) != 0)
        return false;
    memcpy(pointer_to(address), &value, sizeof value);
    return !is_locked || mprotect(pointer_to(page), size, protection) == 0;
}

bool reference_bind(const struct reference *reference, const struct image *owner,
                    const elf_symbol *symbol) {
    const struct image *image = reference->image;
    uintptr_t address = image->base + reference->relocation->r_offset;
    uintptr_t addend = (uintptr_t)reference->relocation->r_addend;
    switch (ELF64_R_TYPE(reference->relocation->r_info)) {
#if defined(__x86_64__)
    case R_X86_64_DTPMOD64:
        return symbol && store(image, address, owner->tls_id);
    case R_X86_64_DTPOFF64:
        return symbol && store(image, address, symbol->st_value + addend);
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
        break;
#elif defined(__aarch64__)
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
        break;
#endif
    default:
        return false;
    }
    return store(image, address, (symbol ? address_of(owner, symbol) : 0) + addend);
}
