/* eg_send_file. The protocol sends a large file; a small one becomes an ordinary body. */
#include "servlet/file.h"

#include "base/private_fds.h"
#include "servlet/handler.h"
#include "servlet/site.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPIED_FILE_BYTES = 32 << 10 /* up to here, a copy costs less than a visit to another thread */
};

static const char *problem_with(int fd, long long offset, long long *size) {
    struct stat about;
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode) ||
        (fcntl(fd, F_GETFL) & (O_WRONLY | O_PATH)))
        return "eg_send_file needs a regular file that is open for reading";
    if (offset < 0 || offset > about.st_size || *size < -1 || *size > about.st_size - offset)
        return "eg_send_file was asked for bytes that the file does not have";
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
    file_close(&req->site->bodies, &req->file);
    req->file = (struct response_file){.is_open = true, .fd = fd, .offset = offset};
    req->response.file = &req->file;
    return 0;
}

static void copy_in(struct eg_request *request) {
    size_t size = request->response.body_size;
    char *body = arena_alloc(&request->arena, size + 1);
    ssize_t count = body ? pread(request->file.fd, body, size, request->file.offset) : -1;
    if (count == (ssize_t)size) {
        body[size] = '\0'; /* as eg_response promises to a cleanup */
        request->response.body = body;
        return;
    }
    request_log(request, LEVEL_ERROR, "cannot read the response's file: %s; sending 500",
                count < 0 ? strerror(errno) : "it has shrunk");
    response_refuse(request, (struct refusal){.status = 500});
}

void file_keep(struct eg_request *request) {
    private_fd_add(request->file.fd);
    request->file.counted = true;
    request->site->bodies.open_files++;
}

void file_settle(struct eg_request *request) {
    struct response *response = &request->response;
    if (!request->file.is_open || request->file.counted) /* the latter is an encoder's to read */
        return;
    bool is_sent = response->file && response_sends_body(request);
    if (is_sent && response->body_size > COPIED_FILE_BYTES) {
        file_keep(request);
        return;
    }
    if (is_sent)
        copy_in(request);
    response->file = NULL;
    file_close(&request->site->bodies, &request->file);
}

void file_close(struct body_store *store, struct response_file *file) {
    if (file->is_open)
        private_fd_close(file->fd);
    if (file->counted)
        store->open_files--;
    *file = (struct response_file){0};
}

void file_discard(struct eg_request *request) {
    if (!request->file.is_open)
        return;
    body_store_dispose(&request->site->bodies, request->file.fd);
    request->file.is_open = false;
    file_close(&request->site->bodies, &request->file);
}
