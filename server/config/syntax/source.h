/* The flags -f, -d and -D, which eagerd and eagerctl share. */
#pragma once

#include "base/must.h"
#include "config/syntax/document.h"

#include <stdlib.h>

/* The caller frees `defines`. */
static inline struct document_source source_default(int argument_count) {
    return (struct document_source){.file = DEFAULT_CONFIG,
                                    .defines =
                                        must(calloc((size_t)argument_count + 1, sizeof(char *))),
                                    .module_folder = MODULE_FOLDER};
}

/* Returns false if `flag` is none of the three. */
static inline bool source_take_flag(struct document_source *source, int flag,
                                    const char *argument) {
    source->is_named |= flag == 'f';
    if (flag == 'f')
        source->file = argument;
    else if (flag == 'd')
        source->root = argument;
    else if (flag == 'D')
        source->defines[source->define_count++] = argument;
    return flag == 'f' || flag == 'd' || flag == 'D';
}
