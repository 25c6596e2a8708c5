/* Reads the values that are kept out of the config, as env:VARIABLE or file:PATH. */
#include "config/features/plugins/plugins.h"

#include "base/chars.h"
#include "base/files.h"
#include "base/must.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAX_SECRET_BYTES = 8192
};

struct plugin_option plugin_option_parse(struct arena *arena, const char *root, const char *name,
                                         const char *value) {
    if (eg_strncasecmp(value, "env:", 4) == 0)
        return (struct plugin_option){name, OPTION_IN_VARIABLE, value + 4};
    if (eg_strncasecmp(value, "file:", 5) == 0)
        return (struct plugin_option){name, OPTION_IN_FILE, path_resolve(arena, root, value + 5)};
    return (struct plugin_option){name, OPTION_WRITTEN, value};
}

/* The next three functions return the error, or NULL. */

static const char *read_file(const char *path, struct buffer *content) {
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return strerror(errno);
    bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    int error = is_regular ? buffer_read(content, fd, MAX_SECRET_BYTES) : 0;
    close(fd);
    if (!is_regular)
        return "it is not a regular file";
    return !error ? NULL : error == -EFBIG ? "it is larger than 8K" : strerror(-error);
}

static const char *read_variable(const char *name, struct buffer *content) {
    const char *value = getenv(name);
    if (!value)
        return "it is not set";
    buffer_must_append(content, value, strlen(value));
    return content->size > MAX_SECRET_BYTES ? "it is larger than 8K" : NULL;
}

static const char *trim(const char **text, size_t *size) {
    size_t skipped = byte_order_mark_size(*text, *size);
    skipped += strspn(*text + skipped, " \t\r\n");
    *text += skipped;
    *size -= skipped;
    while (*size > 0 && is_one_of((*text)[*size - 1], " \t\r\n"))
        --*size;
    if (memchr(*text, '\0', *size))
        return "it has a NUL byte; save it as UTF-8, not UTF-16";
    if (strcspn(*text, "\r\n") < *size)
        return "it has more than one line";
    return *size ? NULL : "it is empty";
}

const char *plugin_read_option(const struct plugin_config *plugin,
                               const struct plugin_option *option, struct arena *arena,
                               struct diagnostics *diag) {
    if (option->origin == OPTION_WRITTEN)
        return option->text;
    struct buffer content = {0};
    bool in_file = option->origin == OPTION_IN_FILE;
    const char *problem = (in_file ? read_file : read_variable)(option->text, &content);
    const char *value = content.data ? content.data : "";
    size_t size = content.size;
    if (!problem)
        problem = trim(&value, &size);
    value = problem ? NULL : must(arena_copy(arena, value, size));
    buffer_free(&content);
    /* Do not quote the name of a missing variable or file: in url=env:${HOOK}, the name is the
     * secret. */
    if (problem && !in_file && !getenv(option->text))
        diag_add(diag, plugin->pos,
                 "%s: cannot read %s: after env: comes the name of a variable that the server "
                 "was started with, and it has no such variable",
                 plugin->label, option->name);
    else if (problem && in_file && access(option->text, F_OK) != 0)
        diag_add(diag, plugin->pos,
                 "%s: cannot read %s: %s; after file: comes a path, which starts at ServerRoot",
                 plugin->label, option->name, problem);
    else if (problem)
        diag_add(diag, plugin->pos, "%s: cannot read %s from %s%s: %s", plugin->label, option->name,
                 in_file ? "" : "the variable ", option->text, problem);
    return value;
}

void plugins_check_options(const struct plugin_config *plugins, size_t count,
                           struct diagnostics *diag) {
    struct arena arena = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < plugins[i].option_count; j++)
            plugin_read_option(&plugins[i], &plugins[i].options[j], &arena, diag);
    arena_release(&arena);
}

bool plugins_use_variable(const struct plugin_config *plugins, size_t count, const char *entry) {
    size_t size = strcspn(entry, "=");
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < plugins[i].option_count; j++) {
            const struct plugin_option *option = &plugins[i].options[j];
            if (option->origin == OPTION_IN_VARIABLE && strlen(option->text) == size &&
                memcmp(option->text, entry, size) == 0)
                return true;
        }
    }
    return false;
}
