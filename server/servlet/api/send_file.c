/* eg_send_file and eg_append_file_range. The front sends a large file; a small one becomes an
 * ordinary body. */
#include "servlet/api/send_file.h"

#include "base/private_fds.h"
#include "executor/close_later.h"
#include "servlet/api/response.h"
#include "servlet/request/request_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPIED_FILE_BYTES = 32 << 10 /* up to this size, a copy is cheaper than passing the file on */
};

static void file_close(struct response_file *file) {
    if (file->is_open)
        private_fd_close(file->fd);
    *file = (struct response_file){0};
}

/* ---- Setting the response ---- */

static const char *problem_with(int fd, long long offset, long long *size) {
    struct stat about;
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode) ||
        (fcntl(fd, F_GETFL) & (O_WRONLY | O_PATH)))
        return "eg_send_file needs a regular file that is open for reading";
    if (offset < 0 || offset > about.st_size || *size < -1 || *size > about.st_size - offset)
        return "the response was to have bytes that the file does not have";
    if (*size == -1)
        *size = about.st_size - offset;
    return NULL;
}

int eg_send_file(eg_request *req, int status, const char *content_type, int fd, long long offset,
                 long long size) {
    PIN(req);
    if (is_handle(req)) {
        if (fd >= 0)
            close(fd);
        return EG_ECLOSED;
    }
    GUARD(req);
    const char *problem = problem_with(fd, offset, &size);
    int error = problem ? request_misused(req, EG_EINVAL, problem) : response_may_set(req, status);
    if (!error)
        error = response_set(req, status, content_type, "", (size_t)size);
    if (error) {
        if (fd >= 0)
            close(fd);
        return error;
    }
    file_close(&req->file);
    req->file = (struct response_file){.is_open = true, .fd = fd, .offset = offset};
    req->response.file = &req->file;
    return 0;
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
    const char *problem = problem_with(file->fd, offset, &size);
    if (problem)
        return request_misused(req, EG_EINVAL, problem);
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

/* From `skip` bytes into the part, up to the end of its text or of its range. */
static ssize_t read_part(int fd, const struct file_part *part, size_t skip, char *buffer,
                         size_t size) {
    size_t left = part->text_size - skip + (skip < part->text_size ? 0 : part->size);
    size = size < left ? size : left;
    if (skip >= part->text_size)
        return pread(fd, buffer, size, part->offset + (off_t)(skip - part->text_size));
    memcpy(buffer, part->text + skip, size);
    return (ssize_t)size;
}

ssize_t file_read(const struct response_file *file, char *buffer, size_t size) {
    if (!file->parts)
        return pread(file->fd, buffer, size, file->offset);
    size_t done = 0, skip = (size_t)file->offset;
    for (const struct file_part *part = file->parts;
         done < size && part < file->parts + file->part_count;) {
        if (skip >= part->text_size + part->size) {
            skip -= part->text_size + part->size;
            part++;
            continue;
        }
        ssize_t count = read_part(file->fd, part, skip, buffer + done, size - done);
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
    char *body = arena_alloc(&request->arena, size + 1);
    ssize_t count = body ? file_read(&request->file, body, size) : -1;
    if (count == (ssize_t)size) {
        body[size] = '\0'; /* as eg_response promises to a cleanup */
        request->response.body = body;
        return true;
    }
    request_log(request, LEVEL_ERROR, "cannot read the response's file: %s; sending 500",
                count < 0 ? strerror(errno) : "it has shrunk");
    return false;
}

void file_keep(struct eg_request *request) {
    private_fd_add(request->file.fd);
    request->file.is_kept = true;
}

bool file_finalize(struct eg_request *request) {
    struct response *response = &request->response;
    if (!request->file.is_open || request->file.is_kept) /* if kept, an encoder is reading it */
        return true;
    bool is_sent = response->file && response_sends_body(request);
    if (is_sent && response->body_size > COPIED_FILE_BYTES) {
        file_keep(request);
        return true;
    }
    bool is_read = !is_sent || copy_in(request);
    response->file = NULL;
    file_close(&request->file);
    return is_read;
}

void file_discard(struct eg_request *request) {
    if (request->file.is_open)
        close_later(request->site->bodies.spooler, request->file.fd);
    request->file.is_open = false;
}
