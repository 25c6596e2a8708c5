/* Reads the files of ErrorDocument, and chooses the document for a request. */
#include "servlet/output/error_pages.h"

#include "base/must.h"
#include "servlet/api/escape.h"
#include "servlet/api/response.h"
#include "servlet/files/open_below.h"
#include "servlet/loader/directives.h"
#include "servlet/request/require.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_TOTAL_BYTES = 16 << 20,
};

/* Returns why the file cannot be read, or NULL. */
static const char *read_file(struct buffer *file, const char *root, const char *path) {
    struct statx status;
    int fd = open_regular_below(&(struct rooted_path){.root = root, .path = path}, &status);
    if (fd == EG_ENOFILE && (errno == EISDIR || errno == ENXIO))
        return "it is not a regular file";
    if (fd < 0)
        return errno == EXDEV ? "a symbolic link leads out of DocumentRoot" : strerror(errno);
    int error = -buffer_read(file, fd, MAX_FILE_BYTES);
    close(fd);
    if (error)
        return error == EFBIG ? "it is larger than 1M" : strerror(error);
    return NULL;
}

static bool load_file(struct buffer *file, const struct error_document_config *document,
                      const struct config *config, const struct eg_mount *mounts,
                      struct diagnostics *diag) {
    const char *path = document->text;
    const struct location_config *location =
        host_locate(document->host, path, strlen(path))->handler.mount;
    const struct eg_mount *mount = location ? &mounts[location - config->locations] : NULL;
    if (mount && !mount->module) /* the module failed to load, which is reported already */
        return false;
    const char *root = mount ? directives_path(mount, "DocumentRoot") : NULL;
    if (!root)
        return diag_add(diag, document->pos,
                        "ErrorDocument %d: %s is a URL's path, and must be below a <Location> "
                        "with SetHandler static and a DocumentRoot",
                        document->status, path);
    path = mount_path_below(mount, path);
    path += *path == '/';
    const char *problem = read_file(file, root, path);
    return !problem || diag_add(diag, document->pos, "ErrorDocument %d: cannot use %s/%s: %s",
                                document->status, root, path, problem);
}

void error_pages_load(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    site->error_files = must(calloc(config->error_document_count + 1, sizeof *site->error_files));
    for (size_t i = 0, total = 0; i < config->error_document_count; i++) {
        const struct error_document_config *document = &config->error_documents[i];
        struct error_file *file = &site->error_files[i];
        if (document->action != ERROR_FILE)
            continue;
        file->is_read = load_file(&file->content, document, config, site->mounts, diag);
        total += file->content.size;
        if (total > MAX_TOTAL_BYTES) {
            diag_add(diag, document->pos, "ErrorDocument %d: the files pass 16M in all",
                     document->status);
            return;
        }
    }
}

void error_pages_free(struct site *site) {
    for (size_t i = 0; site->error_files && i < site->config->error_document_count; i++)
        buffer_free(&site->error_files[i].content);
    free(site->error_files);
}

/* A request that was refused before its path was known gets no ErrorDocument of a <Location>. */
static const struct error_document_config *choose(const struct config *config,
                                                  const struct eg_request *request, int status) {
    const struct host_config *host = request->host ? request->host : &config->hosts[0];
    const struct location_config *location =
        request->location ? request->location : host->locations;
    const struct error_document_config *chosen = NULL;
    size_t highest = 1;
    size_t shared = host->is_virtual ? config->hosts[0].error_documents.count : 0;
    for (size_t i = 0; i < shared + host->error_documents.count; i++) {
        size_t index = i < shared ? config->hosts[0].error_documents.items[i]
                                  : host->error_documents.items[i - shared];
        const struct error_document_config *document = &config->error_documents[index];
        if (document->status != status || (document->location && !request->location))
            continue;
        size_t rank = scope_rank(document->host, document->location, location);
        if (rank >= highest) {
            chosen = document;
            highest = rank;
        }
    }
    return chosen;
}

/* No filter runs for an error page, and any filter may control access. So the page is shown only if
 * its location has no filter that the request's location lacks. */
static bool has_other_filters(const struct location_config *page,
                              const struct location_config *asked) {
    return page->filters.chain.count > asked->filters.chain.count ||
           (page->filters.chain.count > 0 &&
            memcmp(page->filters.chain.items, asked->filters.chain.items,
                   page->filters.chain.count * sizeof(size_t)) != 0);
}

/* As in httpd, a page of the request's own location needs no access check, so it can serve as that
 * location's 401 or 403. */
static bool may_show(const struct eg_request *request, const struct location_config *page,
                     size_t path_size) {
    const struct location_config *asked =
        request->location ? request->location : page->host->locations;
    return page == request->location ||
           (!has_other_filters(page, asked) && require_is_known_at(request, page, path_size));
}

bool error_pages_answer(struct eg_request *request, int status) {
    const struct site *site = request->site;
    const struct error_document_config *document = choose(site->config, request, status);
    if (!document || document->action == ERROR_DEFAULT)
        return false;
    if (document->action == ERROR_REDIRECT) {
        const char *url = escape_percent(&request->arena, document->text, "");
        request->response = (struct response){.status = 302};
        return url && response_add_header(request, "Location", url);
    }
    const char *body = document->text;
    size_t size = strlen(body);
    const struct location_config *location = NULL;
    if (document->action == ERROR_FILE) {
        const struct error_file *file =
            &site->error_files[document - site->config->error_documents];
        location = host_locate(request->host ? request->host : document->host, body, size);
        if (!file->is_read || !may_show(request, location, size))
            return false;
        body = file->content.data;
        size = file->content.size;
    }
    request->response =
        (struct response){.status = status, .body = body, .body_size = size, .document = location};
    return response_add_header(request, "Content-Type", document->type);
}
