/* Implements the variables, which have apxs's names. The folders come from configure. If the
 * installation has been staged or moved, they are adjusted by where this program now is. */
#include "base/must.h"
#include "base/nearest.h"
#include "cli/xs/eagerxs.h"
#include "eagerd.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *built_in;
} TABLE[XS_VARIABLE_COUNT] = {
    [XS_CC] = {"CC", "cc"},
    [XS_CXX] = {"CXX", "c++"},
    [XS_CFLAGS] = {"CFLAGS", "-g -O2 -Wall -fPIC -fvisibility=hidden -pthread"},
    [XS_TARGET] = {"TARGET", "eagerd"},
    [XS_VERSION] = {"VERSION", PACKAGE_VERSION},
    [XS_PREFIX] = {"PREFIX", PREFIX_FOLDER},
    [XS_BINDIR] = {"BINDIR", PROGRAM_FOLDER},
    [XS_SBINDIR] = {"SBINDIR", PROGRAM_FOLDER},
    [XS_INCLUDEDIR] = {"INCLUDEDIR", INCLUDE_FOLDER},
    [XS_LIBDIR] = {"LIBDIR", LIBRARY_FOLDER},
    [XS_LIBEXECDIR] = {"LIBEXECDIR", MODULE_FOLDER},
    [XS_SYSCONFDIR] = {"SYSCONFDIR", CONFIG_FOLDER},
    [XS_DATADIR] = {"DATADIR", DATA_FOLDER},
};

static void follow_move(struct invocation *xs, char *to) {
    char *from = must(arena_string(&xs->arena, PROGRAM_FOLDER));
    /* Drop the last folders that both paths have: "/usr/bin" and "/stage/usr/bin" leave "" and
     * "/stage". */
    for (char *a, *b; (a = strrchr(from, '/')) && (b = strrchr(to, '/')) && strcmp(a, b) == 0;)
        *a = *b = '\0';
    size_t size = strlen(from);
    for (int i = XS_PREFIX; i < XS_VARIABLE_COUNT; i++) {
        const char *folder = xs->variables[i];
        if (strncmp(folder, from, size) == 0 && (folder[size] == '/' || !folder[size]))
            xs->variables[i] = must(arena_format(&xs->arena, "%s%s", to, folder + size));
    }
}

void variables_find(struct invocation *xs) {
    for (int i = 0; i < XS_VARIABLE_COUNT; i++) {
        const char *chosen = i == XS_CC || i == XS_CXX ? getenv(TABLE[i].name) : NULL;
        xs->variables[i] = chosen && *chosen ? chosen : TABLE[i].built_in;
    }
    char *program = realpath("/proc/self/exe", NULL), *expected = realpath(PROGRAM_FOLDER, NULL);
    char *actual = program ? dirname(program) : NULL;
    if (actual && (!expected || strcmp(actual, expected) != 0))
        follow_move(xs, actual);
    free(expected);
    free(program);
}

/* Prints an error and returns -1 for an unknown name. */
static int find(const char *name) {
    struct nearest nearest = {.wanted = name};
    for (int i = 0; i < XS_VARIABLE_COUNT; i++) {
        if (eg_strcasecmp(TABLE[i].name, name) == 0)
            return i;
        nearest_offer(&nearest, TABLE[i].name);
    }
    xs_fail("unknown variable \"%s\"%s", name, nearest_hint(&nearest));
    return -1;
}

bool variables_set(struct invocation *xs, const char *assignment) {
    size_t size = strcspn(assignment, "=");
    if (!assignment[size])
        return xs_fail("-S takes NAME=value, not \"%s\"", assignment);
    int index = find(must(arena_copy(&xs->arena, assignment, size)));
    if (index >= 0)
        xs->variables[index] = assignment + size + 1;
    return index >= 0;
}

bool variables_print(const struct invocation *xs) {
    const struct args *names = &xs->operands;
    for (size_t i = 0; i < names->count; i++)
        if (find(names->items[i]) < 0)
            return false;
    for (size_t i = 0; i < names->count; i++)
        printf("%s%s", xs->variables[find(names->items[i])], i + 1 < names->count ? ";;" : "\n");
    for (int i = 0; names->count == 0 && i < XS_VARIABLE_COUNT; i++)
        printf("%s=%s\n", TABLE[i].name, xs->variables[i]);
    return true;
}
