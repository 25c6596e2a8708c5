/* Serves the files below a DocumentRoot. */
#include "../common/fields.h"
#include "conditions.h"
#include "ranges.h"
#include "types.h"

#include <eagerd_hooks.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct folder {
    const char *root, *types_path, *charset;
    const char *const *index_names;
    struct types *types;
};

static const eg_directive directives[] = {
    {"DocumentRoot", EG_FOLDER, EG_FIELD(struct folder, root), .flags = EG_REQUIRED,
     .help = "The folder in which the path below the mount is looked up"},
    {"DirectoryIndex", EG_WORDS, EG_FIELD(struct folder, index_names), .fallback = "index.html",
     .help = "A folder is answered with the first of these files that it has; or disabled"},
    {"TypesConfig", EG_PATH, EG_FIELD(struct folder, types_path), .fallback = "/etc/mime.types",
     .help = "The file that gives each extension its media type"},
    {"AddDefaultCharset", EG_TEXT, EG_FIELD(struct folder, charset), .fallback = "Off",
     .help = "The charset that is declared for text/plain and text/html"},
    {0},
};

/* ---- Finding the file ---- */

/* Opens the folder that `path` names at this moment. This and the next three functions give a
 * descriptor, or -errno. */
static int open_root(const char *path) {
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static int open_below(int root, const char *path, int flags) {
    int fd = eg_open_below(root, path, flags);
    return fd < 0 ? -errno : fd;
}

/* Returns the descriptor if it is a regular file; else closes it and returns -errno. */
static int keep_regular(int fd, struct stat *status) {
    if (fd < 0)
        return fd;
    int error = fstat(fd, status) != 0 ? errno : S_ISDIR(status->st_mode) ? EISDIR : ENXIO;
    if (error == ENXIO && S_ISREG(status->st_mode))
        return fd;
    close(fd);
    return -error;
}

/* Opens a regular file for reading, and fills in `status`. -EISDIR for a folder, -ENXIO for a FIFO,
 * a device or a socket, -EXDEV if a symbolic link leads out of the root. */
static int open_file(int root, const char *path, struct stat *status) {
    /* Without O_NONBLOCK, a FIFO or another process's lease would block the open. */
    int fd = open_below(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 || fd == -ENOENT)
        return keep_regular(fd, status);
    /* The path may not be a regular file at all, such as a folder without read permission. */
    int found = keep_regular(open_below(root, path, O_PATH), status);
    if (found < 0)
        return found;
    close(found);
    return fd;
}

static bool is_hidden(const char *path) {
    for (size_t size; *path; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (*path == '.' &&
            (size != strlen(".well-known") || memcmp(path, ".well-known", size) != 0))
            return true;
    }
    return false;
}

static bool is_absent(int error) {
    return error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG || error == ELOOP ||
           error == EISDIR || error == ENXIO;
}

static int refuse(eg_request *req, int error) {
    if (is_absent(error))
        return eg_error(req, 404, "there is no such file");
    if (error == EXDEV)
        return eg_error(req, 403, "a symbolic link leads out of the root");
    if (error == EACCES || error == EPERM)
        return eg_error(req, 403, "the server may not read the file");
    bool is_temporary = error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN;
    return eg_error(req, is_temporary ? 503 : 500, "cannot open %s: %s", eg_path(req),
                    strerror(error));
}

/* The location comes from eg_path, which never starts with "//", so it cannot name another host. */
static int redirect_to_slash(eg_request *req) {
    const char *path = eg_path(req), *query = strchrnul(eg_target(req), '?');
    char *location = eg_alloc(req, 3 * strlen(path) + strlen(query) + sizeof "/"), *out = location;
    if (!location)
        return EG_ENOMEM;
    for (; *path; path++) /* eg_redirect encodes the other bytes */
        out += strchr("%?#;", *path) ? sprintf(out, "%%%02X", *path) : sprintf(out, "%c", *path);
    sprintf(out, "/%s", query);
    return eg_redirect(req, 301, location);
}

/* ---- Answering ---- */

/* NULL if out of memory. */
static const char *type_of(eg_request *req, const char *path) {
    struct folder *folder = eg_state(req);
    const char *type = types_find(folder->types, path);
    if (folder->charset && (strcmp(type, "text/plain") == 0 || strcmp(type, "text/html") == 0))
        return eg_format(req, "%s; charset=%s", type, folder->charset);
    return type;
}

/* Sets the headers and returns the status, or an error. */
static int prepare(eg_request *req, int fd, const struct stat *file, struct ranges *ranges) {
    struct version version = version_of(fd, file);
    long long size = file->st_size;
    bool ranged = strcmp(eg_method(req), "GET") == 0 && may_send_range(req, &version);
    int status = check_preconditions(req, &version);
    if (status == 412)
        return eg_error(req, 412, "the file is not the version that the request names");
    if (!status)
        status = choose_ranges(ranged ? eg_header(req, "Range") : NULL, size, ranges);

    char span[80] = "";
    const struct range *range = ranges->items;
    if (status == 206 && ranges->count == 1)
        snprintf(span, sizeof span, "bytes %lld-%lld/%lld", range->offset,
                 range->offset + range->size - 1, size);
    else if (status == 416)
        snprintf(span, sizeof span, "bytes */%lld", size);
    const char *const headers[][2] = {{"ETag", version.tag},
                                      {"Last-Modified", *version.date ? version.date : NULL},
                                      {"Accept-Ranges", "bytes"},
                                      {"Content-Range", *span ? span : NULL}};
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        int error = eg_set_header(req, headers[i][0], headers[i][1]);
        if (error)
            return error;
    }
    return status == 416 ? eg_error(req, 416, "the file has %lld bytes", size) : status;
}

/* Takes over the descriptor. */
static int send_file(eg_request *req, const char *path, int fd, const struct stat *file) {
    struct ranges ranges = {0};
    const char *type = type_of(req, path);
    int status = type ? prepare(req, fd, file, &ranges) : EG_ENOMEM;
    if (status == 206 && ranges.count > 1)
        return send_multipart(req, type, fd, file->st_size, &ranges);
    if (status == 200 || status == 206)
        return eg_send_file(req, status, type, fd, ranges.items[0].offset, ranges.items[0].size);
    close(fd);
    return status == 304 ? eg_send(req, 304, NULL, NULL, 0) : status;
}

/* An index file that has been found and opened, on its way through eg_forward. */
struct index_file {
    const struct folder *folder;
    const char *url_path;
    int fd; /* or -errno */
    struct stat status;
};

static const char INDEX_FILE[] = "static.index";

static void close_unclaimed(void *data) {
    const struct index_file *index = data;
    if (index->fd >= 0)
        close(index->fd);
}

/* An index file has a URL of its own, and that URL's rules must apply. */
static int map_to_index(eg_request *req) {
    const struct folder *folder = eg_state(req);
    const char *parent = eg_path_param(req, "path");
    bool is_folder = strrchr(eg_path(req), '/')[1] == '\0' && !is_hidden(parent);
    int root = is_folder ? open_root(folder->root) : -1;
    if (root < 0)
        return eg_next(req);
    struct index_file found = {.folder = folder, .fd = -ENOENT};
    for (const char *const *name = folder->index_names; *name && is_absent(-found.fd); name++) {
        const char *path = eg_format(req, "%s%s", parent, *name);
        found.url_path = eg_format(req, "%s%s", eg_path(req), *name);
        found.fd = path && found.url_path ? open_file(root, path, &found.status) : -ENOMEM;
    }
    close(root);
    if (is_absent(-found.fd))
        return eg_next(req);
    if (found.fd == -ENOMEM)
        return refuse(req, ENOMEM);
    struct index_file *index = eg_alloc(req, sizeof *index);
    if (!index) {
        close_unclaimed(&found);
        return EG_ENOMEM;
    }
    *index = found;
    int error = eg_add_cleanup(req, close_unclaimed, index);
    if (!error)
        error = eg_set_attribute(req, INDEX_FILE, index);
    return error ? error : eg_forward(req, index->url_path, NULL);
}

static int serve(eg_request *req) {
    const struct folder *folder = eg_state(req);
    struct index_file *index = eg_attribute(req, INDEX_FILE);
    if (index && index->folder == folder && strcmp(index->url_path, eg_path(req)) == 0) {
        int fd = index->fd;
        index->fd = -EBADF;
        return fd < 0 ? refuse(req, -fd) : send_file(req, index->url_path, fd, &index->status);
    }
    const char *path = eg_path_param(req, "path");
    if (is_hidden(path))
        return refuse(req, ENOENT);
    /* Opened for each request, so that repointing a symbolic link takes effect at once. */
    int root = open_root(folder->root);
    if (root < 0)
        return eg_error(req, 503, "cannot open DocumentRoot %s: %s", folder->root, strerror(-root));
    struct stat file;
    int fd = open_file(root, path, &file);
    close(root);
    if (fd == -EISDIR && strrchr(eg_path(req), '/')[1] != '\0')
        return redirect_to_slash(req);
    return fd < 0 ? refuse(req, -fd) : send_file(req, path, fd, &file);
}

/* ---- Mounting ---- */

/* Tries "/" and not DocumentRoot, which the server checks, and which may be gone at a respawn. */
static bool check_kernel(void) {
    struct stat status;
    int root = open_root("/"), error = root < 0 ? -root : -open_file(root, "", &status);
    if (root >= 0)
        close(root);
    if (error != EISDIR)
        eg_log(NULL, EG_LOG_ERROR, "static needs openat2, of Linux 5.6: %s", strerror(error));
    return error == EISDIR;
}

static bool check_index_names(struct folder *folder) {
    if (!folder->index_names[1] && eg_strcasecmp(folder->index_names[0], "disabled") == 0)
        folder->index_names++;
    for (const char *const *name = folder->index_names; *name; name++) {
        if (strchr(*name, '/')) {
            eg_log(NULL, EG_LOG_ERROR, "DirectoryIndex %s: it must be a name, with no /", *name);
            return false;
        }
    }
    return true;
}

static bool check_charset(struct folder *folder) {
    const char *word = folder->charset;
    if (word[strspn(word, ALPHANUMERICS "-_")]) {
        eg_log(NULL, EG_LOG_ERROR, "AddDefaultCharset %s: it must be a name like utf-8", word);
        return false;
    }
    if (eg_strcasecmp(word, "Off") == 0)
        folder->charset = NULL;
    else if (eg_strcasecmp(word, "On") == 0)
        folder->charset = "iso-8859-1"; /* as in httpd */
    return true;
}

static int init(eg_mount *mount) {
    struct folder *folder = eg_mount_state(mount);
    if (!check_kernel() || !check_index_names(folder) || !check_charset(folder))
        return EG_EINVAL;
    eg_set_mapper(mount, map_to_index);
    if (!(folder->types = types_open(folder->types_path)))
        return EG_EINVAL;
    int error = eg_route(mount, "GET /{path...}", serve);
    if (error)
        types_close(folder->types);
    return error;
}

static void fini(eg_mount *mount) {
    types_close(((struct folder *)eg_mount_state(mount))->types);
}

EG_MODULE(static, .init = init, .fini = fini, .directives = directives,
          .state_size = sizeof(struct folder));
