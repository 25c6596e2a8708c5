/* Parses lines of a type and its extensions into a hash table that points into the file's text. */
#include "types.h"

#include <eagerd.h>

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 20
};

/* Debian's table takes 240K, so the mounts that name one file share it. */
struct types {
    struct types *next;
    size_t mounts;
    char *text;
    struct hsearch_data by_extension;
    char path[];
};

static struct types *all_types;

static const char BLANKS[] = " \t\r\f\v";

static char *lower(char *text) {
    for (char *at = text; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return text;
}

/* Returns NULL or an error message. */
static const char *read_text(struct types *types, int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)
        return "it must be a regular file of at most 1M";
    size_t size = (size_t)status.st_size;
    types->text = calloc(1, size + 1);
    if (!types->text || read(fd, types->text, size) != status.st_size)
        return "it cannot be read";
    return strlen(types->text) == size ? NULL : "it has a NUL byte; save it as UTF-8";
}

static bool is_type(const char *word) {
    const char *at = word;
    while (*at > ' ' && *at < 0x7f)
        at++;
    return !*at && strchr(word, '/');
}

/* As in httpd, the last line with an extension wins. */
static bool add_line(struct types *types, char *line) {
    line[strcspn(line, "#")] = '\0';
    char *rest, *type = strtok_r(line, BLANKS, &rest);
    if (type && !is_type(type))
        return false;
    for (char *extension; type && (extension = strtok_r(NULL, BLANKS, &rest));) {
        ENTRY *entry;
        if (hsearch_r((ENTRY){.key = lower(extension)}, ENTER, &entry, &types->by_extension))
            entry->data = type;
    }
    return true;
}

/* Twice the number of words, or more: the table cannot grow. */
static size_t room_for(const char *text) {
    size_t words = 1;
    for (; *text; text++)
        words += (unsigned char)text[0] > ' ' && (unsigned char)text[1] <= ' ';
    return 2 * words;
}

static bool read_file(struct types *types, const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        eg_log(NULL, EG_LOG_ERROR,
               "TypesConfig %s: %m; on Debian, /etc/mime.types is in media-types", path);
        return false;
    }
    const char *problem = read_text(types, fd);
    close(fd);
    if (!problem && !hcreate_r(room_for(types->text), &types->by_extension))
        problem = "out of memory";
    if (problem) {
        eg_log(NULL, EG_LOG_ERROR, "TypesConfig %s: %s", path, problem);
        return false;
    }
    char *rest = types->text + (strncmp(types->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    for (unsigned number = 1; rest; number++) {
        if (!add_line(types, strsep(&rest, "\n"))) {
            eg_log(NULL, EG_LOG_ERROR, "%s:%u: a line must be like: text/html html htm", path,
                   number);
            return false;
        }
    }
    return true;
}

void types_close(struct types *types) {
    if (--types->mounts > 0)
        return;
    struct types **link = &all_types;
    while (*link != types)
        link = &(*link)->next;
    *link = types->next;
    hdestroy_r(&types->by_extension);
    free(types->text);
    free(types);
}

struct types *types_open(const char *path) {
    struct types *types = all_types;
    while (types && strcmp(types->path, path) != 0)
        types = types->next;
    if (types) {
        types->mounts++;
        return types;
    }

    if (!(types = calloc(1, sizeof *types + strlen(path) + 1))) {
        eg_log(NULL, EG_LOG_ERROR, "TypesConfig %s: out of memory", path);
        return NULL;
    }
    memcpy(types->path, path, strlen(path));
    types->mounts = 1;
    types->next = all_types;
    all_types = types;
    if (read_file(types, path))
        return types;
    types_close(types);
    return NULL;
}

const char *types_find(struct types *types, const char *path) {
    const char *dot = strrchr(path, '.');
    char extension[NAME_MAX + 1];
    ENTRY *entry;
    if (dot && memccpy(extension, dot + 1, '\0', sizeof extension) &&
        hsearch_r((ENTRY){.key = lower(extension)}, FIND, &entry, &types->by_extension))
        return entry->data;
    return "application/octet-stream";
}
