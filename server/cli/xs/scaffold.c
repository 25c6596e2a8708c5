/* -g: copies the installed files of server/cli/xs/scaffold/ to a new folder, and fills in the
 * names. */
#include "base/list.h"
#include "base/must.h"
#include "cli/xs/eagerxs.h"

#include <errno.h>
#include <string.h>

static const struct {
    const char *from, *to;
} FILES[] = {{"mod_NAME.c", "mod_NAME.c"},
             {"test_NAME.c", "test_NAME.c"},
             {"NAME.conf", "NAME.conf"},
             {"NAME.mk", "Makefile"}};

/* Quotes the text as one shell word inside the value of a make variable. */
static void append_for_make(struct buffer *out, const char *text) {
    buffer_must_append_string(out, "'");
    for (; *text; text++) {
        const char *escaped = *text == '\'' ? "'\\''" : *text == '$' ? "$$" : "\\#";
        if (strchr("'$#", *text))
            buffer_must_append_string(out, escaped);
        else
            buffer_must_append(out, text, 1);
    }
    buffer_must_append_string(out, "'");
}

static void fill_in(struct buffer *out, const char *text, const struct invocation *xs) {
    static const char NAME[] = "NAME", PROGRAMS[] = "@BINDIR@";
    while (*text) {
        if (strncmp(text, NAME, strlen(NAME)) == 0) {
            buffer_must_append_string(out, xs->name);
            text += strlen(NAME);
        } else if (strncmp(text, PROGRAMS, strlen(PROGRAMS)) == 0) {
            append_for_make(out, xs->variables[XS_BINDIR]);
            text += strlen(PROGRAMS);
        } else {
            buffer_must_append(out, text++, 1);
        }
    }
}

static bool write_file(const struct invocation *xs, const char *name,
                       const struct buffer *template) {
    struct buffer path = {0}, content = {0};
    fill_in(&path, "NAME/", xs);
    fill_in(&path, name, xs);
    fill_in(&content, template->data ? template->data : "", xs);
    mode_t mask = umask(0);
    umask(mask);
    bool written = xs_replace(
        path.data, &content,
        &(struct stat){.st_mode = 0666 & ~mask, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1});
    if (written)
        printf("wrote %s\n", path.data);
    buffer_free(&content);
    buffer_free(&path);
    return written;
}

bool scaffold_write(struct invocation *xs) {
    struct buffer templates[array_length(FILES)] = {0};
    bool good = true;
    for (size_t i = 0; good && i < array_length(FILES); i++)
        good = xs_read(&templates[i], must(arena_format(&xs->arena, "%s/scaffold/%s",
                                                        xs->variables[XS_DATADIR], FILES[i].from)));
    if (good && mkdir(xs->name, 0777) != 0)
        good = errno == EEXIST
                   ? xs_fail("%s exists already; choose another name, or move it away", xs->name)
                   : xs_fail("cannot create %s: %s", xs->name, strerror(errno));
    for (size_t i = 0; i < array_length(FILES); i++) {
        good = good && write_file(xs, FILES[i].to, &templates[i]);
        buffer_free(&templates[i]);
    }
    if (good)
        printf("next: cd %s && make test start\n", xs->name);
    return good;
}
