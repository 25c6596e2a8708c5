/* -i: checks that a file is a module, and puts it in the module folder. */
#include "base/chars.h"
#include "base/files.h"
#include "base/must.h"
#include "cli/xs/eagerxs.h"
#include "servlet/linker/elf_file.h"

#include <errno.h>
#include <stdlib.h>

bool is_module_name(const char *name) {
    return is_letter(name[0]) && strlen(name) <= 64 && !name[alphanumeric_length(name, "_")];
}

/* mod_NAME.so and NAME.so both give NAME. NULL if NAME is not a valid module name. */
static const char *name_from(const char *leaf, struct arena *arena) {
    leaf += strncmp(leaf, "mod_", 4) == 0 ? 4 : 0;
    const char *name = must(arena_copy(arena, leaf, strcspn(leaf, ".")));
    return is_module_name(name) ? name : NULL;
}

static bool copy(const char *from, const char *to) {
    struct buffer content = {0};
    bool copied =
        xs_read(&content, from) &&
        xs_replace(to, &content,
                   &(struct stat){.st_mode = 0755, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1});
    buffer_free(&content);
    return copied;
}

static bool install(const struct invocation *xs, const char *file, struct arena *arena) {
    struct elf_facts facts;
    const char *problem = elf_inspect(file, "eg_module_descriptor", &facts);
    if (problem || !facts.has_abi)
        return xs_fail("cannot install %s: %s", file,
                       problem ? problem : "it is not a module; its source needs EG_MODULE");
    const char *leaf = basename(file);
    const char *name = xs->name ? xs->name : name_from(leaf, arena);
    if (xs->activates && !name)
        return xs_fail("the name of the module in %s is not plain; give it with -n", file);

    const char *folder = xs->variables[XS_LIBEXECDIR];
    if (folder[0] != '/') {
        char *current = getcwd(NULL, 0);
        if (!current)
            return xs_fail("cannot tell the working folder: %s", strerror(errno));
        folder = path_resolve(arena, current, folder);
        free(current);
    }
    int error = make_folders(folder, 0755);
    if (error)
        return xs_fail("cannot create %s: %s", folder, strerror(-error));
    const char *path = path_resolve(arena, folder, leaf);
    if (!copy(file, path))
        return false;
    printf("installed %s\n", path);
    return !xs->activates || activate_module(xs, name, path, arena);
}

bool install_module(const struct invocation *xs, const char *file) {
    struct arena arena = {0};
    /* apxs users name libtool's .la file. */
    size_t size = strlen(file);
    if (size > 3 && strcmp(file + size - 3, ".la") == 0)
        file = must(arena_format(&arena, "%.*s.so", (int)size - 3, file));
    bool installed = install(xs, file, &arena);
    arena_release(&arena);
    return installed;
}
