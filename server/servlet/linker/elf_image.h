/* An image is the program or a shared object, as the dynamic loader has mapped it. These functions
 * tell what an image defines, needs and refers to. elf_file.h reads a file that is not loaded
 * yet. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef ElfW(Sym) elf_symbol;

struct image {
    const char *path; /* "" for the program */
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t segment_count, tls_id;

    /* From the dynamic section. Each is NULL if the image has none. */
    const ElfW(Dyn) * dynamic;
    const char *strings;
    const elf_symbol *symbols;
    const uint32_t *gnu_hash;
    const Elf_Symndx *sysv_hash;
    const ElfW(Versym) * versions;
};

/* In the order of loading, so the program is first. The caller frees `items`. */
struct images {
    struct image *items;
    size_t count;
};

struct images images_list(void);
/* These two give NULL if there is none. `name` is a path, or a name from image_needed. */
const struct image *images_named(const struct images *images, const char *name);
const struct image *images_holding(const struct images *images, const void *address);

/* The name in the image's DT_NEEDED entry at `index`; NULL past the last. */
const char *image_needed(const struct image *image, size_t index);

/* The image's next definition of `name` after `previous`, which starts as NULL. There can be one
 * for each version. NULL past the last. */
const elf_symbol *image_definition(const struct image *image, const char *name,
                                   const elf_symbol *previous);

/* The version that a symbol has or asks for, like "GLIBC_2.2.5"; or NULL. */
const char *image_version(const struct image *image, const elf_symbol *symbol);
/* False for an old version that is kept only for the programs which were linked with it. */
bool image_is_default_version(const struct image *image, const elf_symbol *symbol);

/* A word of an image's memory that the loader fills in from a symbol. */
struct reference {
    const struct image *image;
    const ElfW(Rela) * relocation;
    const elf_symbol *symbol;
    const char *name;
};

/* Gives the image's next reference, or false past the last. `*position` starts at 0. */
bool image_next_reference(const struct image *image, size_t *position, struct reference *reference);

/* Makes the reference lead to that definition, or to address 0 if `symbol` is NULL. False if that
 * cannot be done for its kind of relocation. */
bool reference_bind(const struct reference *reference, const struct image *owner,
                    const elf_symbol *symbol);
