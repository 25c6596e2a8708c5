/* Serves the files below a DocumentRoot. */
#include "../common/codings.h"
#include "conditions.h"
#include "precompressed.h"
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
    const char *const *index_names, *const *coding_names;
    struct types *types;
    struct codings codings;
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
    {"Precompressed", EG_WORDS, EG_FIELD(struct folder, coding_names), .fallback = "Off",
     .help = "Sends FILE.br, FILE.gz or FILE.zst in place of FILE: any of br, gzip and zstd"},
    {0},
};

/* ---- Finding the file ---- */

/* What a look-up has given. */
struct finding {
    const eg_file *file; /* or NULL */
    int error, cause;    /* of eg_find_file, and its errno */
};

static struct finding find(eg_request *req, const struct folder *folder, const char *path) {
    struct finding found = {0};
    found.error = path ? find_versioned(req, folder->root, path, &found.file) : EG_ENOMEM;
    found.cause = found.error == EG_ENOMEM ? ENOMEM : found.error ? errno : 0;
    return found;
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
static const char *type_of(eg_request *req, const struct folder *folder, const char *path) {
    const char *type = types_find(folder->types, path);
    if (folder->charset && (strcmp(type, "text/plain") == 0 || strcmp(type, "text/html") == 0))
        return eg_format(req, "%s; charset=%s", type, folder->charset);
    return type;
}

/* A compressed form has a weak tag, as from the deflate module, and so no ranges. */
static int set_validators(eg_request *req, const struct version *version, bool is_compressed) {
    const char *tag = is_compressed ? eg_format(req, "W/%s", version->tag) : version->tag;
    int error = tag ? eg_set_header(req, "ETag", tag) : EG_ENOMEM;
    if (!error)
        error = eg_set_header(req, "Last-Modified", *version->date ? version->date : NULL);
    return error ? error : eg_set_header(req, "Accept-Ranges", is_compressed ? NULL : "bytes");
}

static int set_content_range(eg_request *req, const char *value) {
    return value ? eg_set_header(req, "Content-Range", value) : EG_ENOMEM;
}

static int send_ranges(eg_request *req, const char *type, const eg_file *file, const char *header) {
    struct ranges ranges;
    const struct range *first = ranges.items;
    int status = choose_ranges(header, file->size, &ranges), error = 0;
    if (status == 416) {
        error = set_content_range(req, eg_format(req, "bytes */%lld", file->size));
        return error ? error : eg_error(req, 416, "the file has %lld bytes", file->size);
    }
    if (ranges.count > 1)
        return send_multipart(req, type, file, &ranges);
    if (status == 206)
        error = set_content_range(req, eg_format(req, "bytes %lld-%lld/%lld", first->offset,
                                                 first->offset + first->size - 1, file->size));
    return error ? error : eg_send_found_file(req, status, type, file, first->offset, first->size);
}

/* `coding` is NULL for a plain file. */
static int send_form(eg_request *req, const char *type, const eg_file *file, const char *coding) {
    struct version version = version_of(file);
    int status = check_preconditions(req, &version);
    if (status == 412)
        return eg_error(req, 412, "the file is not the version that the request names");
    int error = set_validators(req, &version, coding != NULL);
    if (error || status == 304)
        return error ? error : eg_send(req, 304, NULL, NULL, 0);

    const char *range = eg_header(req, "Range");
    if (range && strcmp(eg_method(req), "GET") == 0 && may_send_range(req, &version))
        return send_ranges(req, type, file, range);
    if (coding)
        error = eg_set_header(req, "Content-Encoding", coding);
    return error ? error : eg_send_found_file(req, 200, type, file, 0, -1);
}

static int send_file(eg_request *req, const struct folder *folder, const char *path,
                     const eg_file *file) {
    const char *type = type_of(req, folder, path), *coding = NULL;
    if (!type)
        return EG_ENOMEM;
    if (folder->codings.count == 0 || eg_response_header(req, "Content-Encoding"))
        return send_form(req, type, file, NULL);
    int error = vary_by_coding(req);
    if (error)
        return error;
    const eg_file *form =
        find_precompressed(req, &folder->codings, folder->root, path, file, &coding);
    return send_form(req, type, form ? form : file, coding);
}

/* An index file that has been found, on its way through eg_forward. */
struct index_file {
    const struct folder *folder;
    const char *url_path;
    struct finding found;
};

static const char INDEX_FILE[] = "static.index";

static bool names_folder(eg_request *req) {
    return strrchr(eg_path(req), '/')[1] == '\0';
}

static int forward_to_index(eg_request *req, const char *name, struct finding found) {
    struct index_file *index = eg_alloc(req, sizeof *index);
    const char *url_path = eg_format(req, "%s%s", eg_path(req), name);
    if (!index || !url_path || found.cause == ENOMEM)
        return refuse(req, ENOMEM);
    *index = (struct index_file){eg_state(req), url_path, found};
    int error = eg_set_attribute(req, INDEX_FILE, index);
    return error ? error : eg_forward(req, url_path, NULL);
}

/* An index file has a URL of its own, and that URL's rules must apply. */
static int map_to_index(eg_request *req) {
    const char *parent = names_folder(req) ? eg_path_param(req, "path") : NULL;
    if (!parent || is_hidden(parent))
        return eg_next(req);
    const struct folder *folder = eg_state(req);
    for (const char *const *name = folder->index_names; *name; name++) {
        struct finding found = find(req, folder, eg_format(req, "%s%s", parent, *name));
        if (found.error == EG_ENOROOT)
            break;
        if (!is_absent(found.cause))
            return forward_to_index(req, *name, found);
    }
    return eg_next(req);
}

static int serve(eg_request *req) {
    const struct folder *folder = eg_state(req);
    const char *path = eg_path_param(req, "path");
    const struct index_file *index = eg_attribute(req, INDEX_FILE);
    bool is_index = index && index->folder == folder && strcmp(index->url_path, eg_path(req)) == 0;
    if (!is_index && is_hidden(path))
        return refuse(req, ENOENT);

    struct finding found = is_index ? index->found : find(req, folder, path);
    if (found.file)
        return send_file(req, folder, path, found.file);
    if (found.error == EG_ENOROOT)
        return eg_error(req, 503, "cannot open DocumentRoot %s: %s", folder->root,
                        strerror(found.cause));
    return found.cause == EISDIR && !names_folder(req) ? redirect_to_slash(req)
                                                       : refuse(req, found.cause);
}

/* ---- Mounting ---- */

/* Tries "/" and not DocumentRoot, which the server checks, and which may be gone at a respawn. */
static bool check_kernel(void) {
    int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = root < 0 ? -1 : eg_open_below(root, "", O_PATH);
    if (fd < 0)
        eg_log(NULL, EG_LOG_ERROR, "static needs openat2, of Linux 5.6: %s", strerror(errno));
    else
        close(fd);
    if (root >= 0)
        close(root);
    return fd >= 0;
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
    if (!check_kernel() || !check_index_names(folder) || !check_charset(folder) ||
        !codings_read(&folder->codings, folder->coding_names))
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
