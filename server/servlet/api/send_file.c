/* eg_send_file, eg_send_found_file and eg_append_file_range. The front sends a large file; a small
 * or a cached one becomes an ordinary body. */
#include "servlet/api/send_file.h"

#include "base/private_fds.h"
#include "executor/close_later.h"
#include "servlet/api/response.h"
#include "servlet/request/request_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    COPIED_FILE_BYTES = 32 << 10 /* up to this size, a copy is cheaper than passing the file on */
};

struct source_file *source_file_new(struct eg_request *request, int fd) {
    struct source_file *source = arena_alloc(&request->arena, sizeof *source);
    if (!source)
        return NULL;
    *source = (struct source_file){.fd = fd, .next = request->source_files};
    return request->source_files = source;
}

/* ---- Setting the response ---- */

static int check_range(struct eg_request *request, const struct source_file *source,
                       long long offset, long long *size) {
    long long whole = (long long)source->version.size;
    if (offset < 0 || offset > whole || *size < -1 || *size > whole - offset)
        return request_misused(request, EG_EINVAL,
                               "the response was to have bytes that the file does not have");
    if (*size == -1)
        *size = whole - offset;
    return 0;
}

static int send_source(struct eg_request *request, int status, const char *content_type,
                       struct source_file *source, long long offset, long long size) {
    int error = check_range(request, source, offset, &size);
    if (!error)
        error = response_may_set(request, status);
    if (!error)
        error = response_set(request, status, content_type, "", (size_t)size);
    if (error)
        return error;
    request->file = (struct response_file){.source = source, .offset = offset};
    request->response.file = &request->file;
    return 0;
}

static int send_descriptor(struct eg_request *request, int status, const char *content_type, int fd,
                           long long offset, long long size) {
    GUARD(request);
    struct statx about;
    if (fd < 0 || !file_status(fd, &about) || !S_ISREG(about.stx_mode) ||
        (fcntl(fd, F_GETFL) & (O_WRONLY | O_PATH)))
        return request_misused(request, EG_EINVAL,
                               "eg_send_file needs a regular file that is open for reading");
    struct source_file *source = source_file_new(request, -1);
    if (!source)
        return EG_ENOMEM;
    source->version = version_of(&about);
    int error = send_source(request, status, content_type, source, offset, size);
    if (!error)
        source->fd = fd;
    return error;
}

int eg_send_file(eg_request *req, int status, const char *content_type, int fd, long long offset,
                 long long size) {
    PIN(req);
    int error =
        is_handle(req) ? EG_ECLOSED : send_descriptor(req, status, content_type, fd, offset, size);
    if (error && fd >= 0)
        close(fd);
    return error;
}

int eg_send_found_file(eg_request *req, int status, const char *content_type, const eg_file *file,
                       long long offset, long long size) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    struct source_file *source = req->source_files;
    while (source && &source->found != file)
        source = source->next;
    if (!source)
        return request_misused(req, EG_EINVAL,
                               "eg_send_found_file needs a file that this request has found");
    int error = send_source(req, status, content_type, source, offset, size);
    if (!error)
        req->file.coding = headers_find(&req->response.headers, "Content-Encoding", 0);
    return error;
}

static bool add_part(struct eg_request *request, const char *text, off_t offset, size_t size) {
    struct response_file *file = &request->file;
    const char *copy = arena_string(&request->arena, text);
    struct file_part *parts =
        copy ? arena_grow(&request->arena, file->parts, file->part_count, sizeof *parts) : NULL;
    if (!parts)
        return false;
    file->parts = parts;
    parts[file->part_count++] = (struct file_part){copy, strlen(copy), offset, size};
    return true;
}

int eg_append_file_range(eg_request *req, const char *text, long long offset, long long size) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    struct response *response = &req->response;
    struct response_file *file = &req->file;
    if (!response->file || file->is_kept || req->is_in_head_hook)
        return request_misused(req, EG_ESTATE, "eg_append_file_range must follow eg_send_file");
    int error = check_range(req, file->source, offset, &size);
    if (error)
        return error;
    if (!file->parts && !add_part(req, "", file->offset, response->body_size))
        return EG_ENOMEM;
    file->offset = 0;
    text = text ? text : "";
    if (!add_part(req, text, offset, (size_t)size))
        return EG_ENOMEM;
    response->body_size += strlen(text) + (size_t)size;
    return 0;
}

/* ---- Reading the body ---- */

static ssize_t read_source(const struct source_file *source, char *buffer, size_t size,
                           off_t offset) {
    if (!source->bytes)
        return pread(source->fd, buffer, size, offset);
    memcpy(buffer, source->bytes + offset, size); /* check_range has passed these bytes */
    return (ssize_t)size;
}

/* From `skip` bytes into the part, up to the end of its text or of its range. */
static ssize_t read_part(const struct source_file *source, const struct file_part *part,
                         size_t skip, char *buffer, size_t size) {
    size_t left = part->text_size - skip + (skip < part->text_size ? 0 : part->size);
    size = size < left ? size : left;
    if (skip >= part->text_size)
        return read_source(source, buffer, size, part->offset + (off_t)(skip - part->text_size));
    memcpy(buffer, part->text + skip, size);
    return (ssize_t)size;
}

ssize_t file_read(const struct response_file *file, char *buffer, size_t size) {
    if (!file->parts)
        return read_source(file->source, buffer, size, file->offset);
    size_t done = 0, skip = (size_t)file->offset;
    for (const struct file_part *part = file->parts;
         done < size && part < file->parts + file->part_count;) {
        if (skip >= part->text_size + part->size) {
            skip -= part->text_size + part->size;
            part++;
            continue;
        }
        ssize_t count = read_part(file->source, part, skip, buffer + done, size - done);
        if (count <= 0)
            return done > 0 ? (ssize_t)done : count;
        done += (size_t)count;
        skip += (size_t)count;
    }
    return (ssize_t)done;
}

/* ---- Once the response is final ---- */

static bool copy_in(struct eg_request *request) {
    size_t size = request->response.body_size;
    bool is_large = size > LARGE_BODY_BYTES; /* many parts of a cached file */
    char *body = is_large ? malloc(size) : arena_alloc(&request->arena, size + 1);
    ssize_t count = body ? file_read(&request->file, body, size) : -1;
    if (count != (ssize_t)size) {
        request_log(request, LEVEL_ERROR, "cannot read the response's file: %s; sending 500",
                    count < 0 ? strerror(errno) : "it has shrunk");
        request->response.body = NULL;
    } else if (is_large) {
        request->response.body = response_copy_body(request, body, size);
    } else {
        body[size] = '\0'; /* as eg_response promises to a cleanup */
        request->response.body = body;
    }
    if (is_large)
        free(body);
    return request->response.body != NULL;
}

void file_keep(struct eg_request *request) {
    private_fd_add(request->file.source->fd);
    request->file.is_kept = true;
}

static bool prepare_body(struct eg_request *request) {
    struct response *response = &request->response;
    const struct response_file *file = response->file;
    const struct source_file *source = file->source;
    bool is_sent = response_sends_body(request), is_read = true;
    if (is_sent && !source->bytes && response->body_size > COPIED_FILE_BYTES) {
        file_keep(request);
        return true;
    }

    bool is_tail = !file->parts && file->offset + response->body_size == source->version.size;
    if (is_sent && source->bytes && is_tail)
        response->body = source->bytes + file->offset;
    else if (is_sent)
        is_read = copy_in(request);
    else
        response->body = NULL;
    response->file = NULL;
    return is_read;
}

bool file_finalize(struct eg_request *request) {
    bool is_read = !request->response.file || prepare_body(request);
    for (struct source_file *source = request->source_files; source; source = source->next) {
        if (source->fd >= 0 && !(request->file.is_kept && source == request->file.source)) {
            close(source->fd);
            source->fd = -1;
        }
    }
    return is_read;
}

void file_discard(struct eg_request *request) {
    for (const struct source_file *source = request->source_files; source; source = source->next) {
        close_later(request->site->bodies.spooler, source->fd);
        cache_release(request->site->file_cache, source->copy);
        cache_release(request->site->file_cache, source->encoded);
    }
    request->source_files = NULL;
}
