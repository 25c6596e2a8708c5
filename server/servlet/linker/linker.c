/* Decides which definition each reference of a module, its libraries and its late-loaded libraries
 * should have. A reference is changed only if a definition from outside the module has taken its
 * place. */
#include "servlet/linker/linker.h"

#include "base/arena.h"
#include "base/list.h"
#include "base/must.h"
#include "servlet/linker/elf_image.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The module that this thread's linker_open is loading. */
struct loading {
    const char *file;
    struct link_error *error;
    size_t end; /* the index past its new images once they are bound; until then 0 */
    bool is_shared;
};

/* An image and the libraries that it needs, in the loader's order of search. */
struct scope {
    const struct image **items;
    size_t count;
};

struct definition {
    const struct image *image; /* NULL if there is none */
    const elf_symbol *symbol;
};

static _Thread_local struct loading *loading;
/* The images before the first module belong to the server. 0 until that module is loaded. */
static _Atomic size_t server_image_count;
static running_module_fn *_Atomic ask_running_module;

static bool is_servers(const struct images *all, const struct image *image) {
    return image < all->items + server_image_count;
}

/* A sanitizer intercepts many functions, and can pass a call on only to a library that was loaded
 * when it started. So it must not shadow a library that a module brings, such as libstdc++. */
static bool is_sanitizer(const struct images *all, const struct image *image) {
    return is_servers(all, image) && image_definition(image, "__sanitizer_set_report_path", NULL);
}

/* ---- Scopes ---- */

static void scope_add(const struct images *all, struct scope *scope, const struct image *image) {
    for (size_t i = 0; i < scope->count; i++)
        if (scope->items[i] == image)
            return;
    if (image && !is_sanitizer(all, image))
        scope->items[scope->count++] = image;
}

/* Empty if `root` is NULL. The caller frees `items`. */
static struct scope scope_of(const struct images *all, const struct image *root) {
    struct scope scope = {must(calloc(all->count + 1, sizeof(struct image *))), 0};
    const char *name;
    scope_add(all, &scope, root);
    for (size_t i = 0; i < scope.count; i++)
        for (size_t n = 0; (name = image_needed(scope.items[i], n)); n++)
            scope_add(all, &scope, images_named(all, name));
    return scope;
}

/* A reference that was linked with a library that has versions names one of them. So a reference
 * without a version was not meant for a versioned symbol of the server's libraries. */
static bool is_meant(const struct images *all, const char *wanted, struct definition candidate) {
    const char *version = image_version(candidate.image, candidate.symbol);
    if (wanted)
        return version && strcmp(version, wanted) == 0;
    return !version || (!is_servers(all, candidate.image) &&
                        image_is_default_version(candidate.image, candidate.symbol));
}

static struct definition find(const struct images *all, const struct scope *scope,
                              const struct reference *reference) {
    const char *version = image_version(reference->image, reference->symbol);
    for (size_t i = 0; i < scope->count; i++) {
        struct definition candidate = {scope->items[i], NULL};
        while ((candidate.symbol =
                    image_definition(candidate.image, reference->name, candidate.symbol)))
            if (is_meant(all, version, candidate))
                return candidate;
    }
    return (struct definition){0};
}

/* ---- Definitions from outside the module ---- */

/* The first image before `limit` that defines the name, or NULL. */
static const struct image *first_to_define(const struct images *all, const struct image *limit,
                                           const char *name) {
    for (const struct image *image = all->items; image < limit; image++)
        if (image_definition(image, name, NULL))
            return image;
    return NULL;
}

static bool is_global(const char *name) {
    bool found = dlsym(RTLD_DEFAULT, name) != NULL;
    dlerror(); /* or the module's next dlerror would report this search */
    return found;
}

/* The process has one of each of these, whatever a module defines: memory passes between the module
 * and the C library, and only the C library fills in the variables. */
static bool is_process_wide(const char *name) {
    static const char *const NAMES[] = {
        "malloc",        "calloc",         "realloc", "reallocarray",      "free",    "memalign",
        "aligned_alloc", "posix_memalign", "valloc",  "pvalloc",           "environ", "__environ",
        "stdin",         "stdout",         "stderr",  "malloc_usable_size"};
    /* The server's API, and C++'s new, new[], delete and delete[]. */
    static const char *const PREFIXES[] = {"eg_", "_Znw", "_Zna", "_Zdl", "_Zda"};
    for (size_t i = 0; i < array_length(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    for (size_t i = 0; i < array_length(PREFIXES); i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return false;
}

/* An allocator's strdup and the like give memory that only its own free could take back. */
static bool is_part_of_an_allocator(const struct image *image, const char *name) {
    static const char *const NAMES[] = {"strdup", "strndup", "wcsdup", "realpath", "cfree"};
    bool allocates = strncmp(name, "__libc_", strlen("__libc_")) == 0;
    for (size_t i = 0; i < array_length(NAMES); i++)
        allocates |= strcmp(name, NAMES[i]) == 0;
    return allocates && image_definition(image, "malloc", NULL);
}

/* Whether LD_PRELOAD has put the image between the program and the program's first library. */
static bool is_preloaded(const struct images *all, const struct image *image) {
    const char *first_library = image_needed(all->items, 0);
    const struct image *end = first_library ? images_named(all, first_library) : NULL;
    return end && image > all->items && image < end && !is_sanitizer(all, image);
}

/* Whether the loader has preferred the definition in `rival`, and should not have. */
static bool has_displaced(const struct images *all, const struct image *rival, const char *name,
                          bool is_for_module_itself) {
    if (!is_servers(all, rival))
        return is_global(name);
    return !is_process_wide(name) && (is_for_module_itself || !is_preloaded(all, rival));
}

/* ---- A module and its libraries ---- */

/* C++ puts a copy of an inline variable or function into every image that uses it. A library that
 * is loaded already has settled on one of those copies, so the loader's choice must stand. */
static bool is_settled(const struct scope *scope, const char *name, const elf_symbol *symbol) {
    if (ELF64_ST_BIND(symbol->st_info) != STB_GNU_UNIQUE &&
        (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || strncmp(name, "_Z", 2) != 0))
        return false;
    for (size_t i = 1; i < scope->count; i++)
        if (scope->items[i] < scope->items[0] && image_definition(scope->items[i], name, NULL))
            return true;
    return false;
}

/* For a name that only another module or its libraries may have: a module must not come to depend
 * on those. Returns NULL, or what is wrong. */
static const char *leave_undefined(const struct scope *scope, const struct reference *reference) {
    for (size_t i = 0; i < scope->count; i++)
        if (image_definition(scope->items[i], reference->name, NULL))
            return NULL; /* in a version other than the one asked for, which the loader allowed */
    if (ELF64_ST_BIND(reference->symbol->st_info) == STB_WEAK &&
        (!is_global(reference->name) || reference_bind(reference, NULL, NULL)))
        return NULL;
    return "undefined symbol";
}

/* Returns NULL, or what is wrong. `own` is the scope of the image that has the reference. */
static const char *bind_in_module(const struct images *all, const struct scope *scope,
                                  const struct scope *own, const struct reference *reference) {
    const struct image *module = scope->items[0];
    const struct image *rival = first_to_define(all, module, reference->name);
    if (!rival)
        return NULL;
    struct definition wanted = find(all, scope, reference);
    if (!wanted.image)
        return is_servers(all, rival) ? NULL : leave_undefined(scope, reference);
    /* A library that was linked with zlib gets zlib's crc32, even if the module has one. */
    const struct image *linked_with = find(all, own, reference).image;
    bool wants_servers = linked_with ? is_servers(all, linked_with) : is_sanitizer(all, rival);
    if (is_servers(all, wanted.image) || wants_servers ||
        is_part_of_an_allocator(wanted.image, reference->name) ||
        is_settled(scope, reference->name, wanted.symbol))
        return NULL;
    /* The loader shares a unique symbol among all images, even those of RTLD_LOCAL. */
    bool is_unique = ELF64_ST_BIND(wanted.symbol->st_info) == STB_GNU_UNIQUE;
    bool is_displaced = has_displaced(all, rival, reference->name, wanted.image == module);
    if (wanted.image == rival || !(is_displaced || is_unique) ||
        reference_bind(reference, wanted.image, wanted.symbol) || !is_displaced)
        return NULL;
    return "rename or hide this symbol, which the server or another module has too";
}

static void bind_module(const struct images *all, const struct image *module) {
    struct link_error *error = loading->error;
    struct scope scope = scope_of(all, module);
    for (const struct image *image = module; image < all->items + all->count; image++) {
        struct scope own = scope_of(all, image);
        struct reference reference;
        for (size_t position = 0; image_next_reference(image, &position, &reference);) {
            const char *problem = bind_in_module(all, &scope, &own, &reference);
            if (problem && !error->text[0])
                snprintf(error->text, sizeof error->text, "%s: %s: %s", image->path, problem,
                         reference.name);
        }
        free(own.items);
    }
    free(scope.items);
}

static bool loads_libraries_later(const struct image *image) {
    struct reference reference;
    for (size_t position = 0; image_next_reference(image, &position, &reference);)
        if (strcmp(reference.name, "dlopen") == 0 || strcmp(reference.name, "uv_dlopen") == 0)
            return true;
    return false;
}

/* A late-loaded library, such as an extension of Python, does not name the library that it extends,
 * and expects to find it among the global symbols. That library may have been linked into the
 * module. */
static void share_with_late_libraries(const struct images *all, const struct image *module) {
    struct scope scope = scope_of(all, module);
    bool has_late_libraries = false;
    for (size_t i = 0; i < scope.count; i++)
        has_late_libraries |=
            !is_servers(all, scope.items[i]) && loads_libraries_later(scope.items[i]);
    for (size_t i = loads_libraries_later(module) ? 0 : 1; has_late_libraries && i < scope.count;
         i++)
        if (!is_servers(all, scope.items[i]))
            dlopen(scope.items[i]->path, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    free(scope.items);
}

/* Libraries are shared only after their constructors have run, since the dlopen that shares them
 * would run the constructors out of order. */
static void finish_loading(const struct images *all, bool libraries_are_ready) {
    const struct image *module = images_named(all, loading->file);
    if (module && loading->end == 0) {
        loading->end = all->count;
        bind_module(all, module);
    }
    if (module && libraries_are_ready && !loading->is_shared && !loading->error->text[0]) {
        loading->is_shared = true;
        share_with_late_libraries(all, module);
    }
}

/* ---- Late-loaded libraries ---- */

/* Two modules may have shared libraries that define the same names. A late-loaded library gets its
 * own definition, or else the definition in the module that loads it. */
static void bind_late_library(const struct images *all, const struct image *library,
                              const struct image *module) {
    struct scope own = scope_of(all, library), loader_scope = scope_of(all, module);
    struct reference reference;
    for (size_t position = 0; image_next_reference(library, &position, &reference);) {
        struct definition wanted = find(all, &own, &reference);
        if (!wanted.image || ELF64_ST_BIND(wanted.symbol->st_info) != STB_GLOBAL)
            wanted = find(all, &loader_scope, &reference);
        if (!wanted.image || is_servers(all, wanted.image) ||
            is_part_of_an_allocator(wanted.image, reference.name) ||
            (ELF64_ST_BIND(wanted.symbol->st_info) != STB_GLOBAL &&
             is_settled(&loader_scope, reference.name, wanted.symbol)))
            continue;
        const struct image *rival = first_to_define(all, library, reference.name);
        if (rival && rival != wanted.image && has_displaced(all, rival, reference.name, false))
            reference_bind(&reference, wanted.image, wanted.symbol);
    }
    free(own.items);
    free(loader_scope.items);
}

/* ---- Loading ---- */

/* The startup code that the compiler adds to every shared object calls a function of this name, if
 * the process has one, after relocation and before the object's constructors. It was meant for
 * gprof, and is the only call that the loader's caller can get at that moment. The loader holds its
 * lock meanwhile. */
void before_constructors(void) __asm__("__gmon_start__")
    __attribute__((weak, used, visibility("default")));

void before_constructors(void) {
    if (server_image_count == 0)
        return;
    struct images all = images_list();
    const struct image *caller = images_holding(&all, __builtin_return_address(0));
    const struct image *module =
        loading ? images_named(&all, loading->file) : images_holding(&all, ask_running_module());
    if (loading)
        finish_loading(&all, caller == module);
    if (caller && (!loading || caller >= all.items + loading->end))
        bind_late_library(&all, caller, module);
    free(all.items);
}

/* Sharing a library leaves a list that glibc frees only when something is next unloaded, and which
 * valgrind would report as lost. So this unloads one of glibc's own small libraries. */
static void have_loader_free_its_lists(void) {
    void *library = dlopen(LIBANL_SO, RTLD_LAZY | RTLD_LOCAL);
    if (library)
        dlclose(library);
}

void *linker_open(const char *file, running_module_fn *running_module, struct link_error *error) {
    struct images all = images_list();
    bool is_loaded = images_named(&all, file) != NULL; /* by an earlier test of the test kit */
    ask_running_module = running_module;
    if (server_image_count == 0)
        server_image_count = all.count;
    free(all.items);

    struct loading state = {.file = file, .error = error};
    error->text[0] = '\0';
    loading = &state;
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        snprintf(error->text, sizeof error->text, "%s", dlerror());
    } else if (!is_loaded) { /* in case before_constructors was not called */
        all = images_list();
        finish_loading(&all, true);
        free(all.items);
    }
    loading = NULL;
    if (memory_is_checked)
        have_loader_free_its_lists();
    return error->text[0] ? NULL : handle;
}
