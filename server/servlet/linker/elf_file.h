/* Looks into a module's file before dlopen does. dlopen dies by SIGBUS on a truncated file, and
 * blames an "undefined symbol" for a module that is merely too new. */
#pragma once

#include <stdbool.h>

/* A sanitizer whose library cannot be loaded into a running process. */
struct sanitizer {
    const char *name;         /* as in -fsanitize= */
    const char *start_symbol; /* which each instrumented file calls */
    const char *library;
};

struct elf_facts {
    bool has_abi; /* false if the descriptor was not found here; dlsym may still find it */
    unsigned abi_major, abi_minor;
    bool is_for_httpd; /* no descriptor, but the symbols of an Apache httpd module */
    const struct sanitizer *sanitizer; /* the one that the file was built with, or NULL */
};

/* Returns NULL, or why the file cannot be loaded. */
const char *elf_inspect(const char *path, const char *descriptor_symbol, struct elf_facts *facts);
