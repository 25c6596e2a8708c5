/* Reads and indexes the certificate and key files. A file that several lines name is read once. */
#include "tls/credentials.h"

#include "base/files.h"
#include "base/must.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 20
};

const char *credentials_find(const struct credentials *credentials, const char *path) {
    const json_t *offset = json_object_get(credentials->offsets, path);
    return offset ? credentials->bytes.data + json_integer_value(offset) : NULL;
}

static void index_from(struct credentials *credentials, size_t at) {
    if (!credentials->offsets)
        credentials->offsets = json_object();
    while (at < credentials->bytes.size) {
        const char *path = credentials->bytes.data + at;
        at += strlen(path) + 1;
        json_object_set_new_nocheck(credentials->offsets, path, json_integer((json_int_t)at));
        at += strlen(credentials->bytes.data + at) + 1;
    }
}

static const char *read_text(const char *path, struct buffer *content) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return "it is not a regular file";
    int error = buffer_read_file(content, path, MAX_FILE_BYTES);
    if (error)
        return error == -EFBIG ? "it is larger than 1M" : strerror(-error);
    if (content->size == 0)
        return "it is empty";
    return strlen(content->data) < content->size ? "it is not PEM text; convert DER, PFX or UTF-16"
                                                 : NULL;
}

static void add(struct credentials *credentials, const char *directive, struct word path,
                struct diagnostics *diag) {
    if (!path.text || credentials_find(credentials, path.text))
        return;
    struct buffer content = {0};
    size_t start = credentials->bytes.size;
    const char *problem = read_text(path.text, &content);
    if (problem)
        diag_add(diag, path.pos, "%s %s: %s", directive, path.text, problem);
    if (!buffer_append(&credentials->bytes, path.text, strlen(path.text) + 1) ||
        !buffer_append(&credentials->bytes, content.data, problem ? 0 : content.size) ||
        !buffer_append(&credentials->bytes, "", 1))
        out_of_memory();
    index_from(credentials, start);
    buffer_free(&content);
}

bool credentials_read(struct credentials *credentials, const struct config *config,
                      struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    for (size_t i = 0; i < config->host_count; i++) {
        const struct tls_config *tls = &config->hosts[i].tls;
        for (size_t j = 0; j < tls->certificate_count; j++) {
            add(credentials, "SSLCertificateFile", tls->certificates[j], diag);
            add(credentials, "SSLCertificateKeyFile", tls->keys[j], diag);
        }
        add(credentials, "SSLCertificateChainFile", tls->chain, diag);
    }
    return diag->count == earlier_errors;
}

int credentials_share(const struct credentials *credentials) {
    int fd = memfd_create("eagerd-credentials", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    int error = -write_all(fd, credentials->bytes.data, credentials->bytes.size, NULL);
    if (!error && fchmod(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    error = error ? error : errno;
    close(fd);
    errno = error;
    return -1;
}

int credentials_receive(struct credentials *credentials, int fd) {
    int error = buffer_read(&credentials->bytes, fd, SIZE_MAX / 2);
    if (!error)
        index_from(credentials, 0);
    return error;
}

void credentials_free(struct credentials *credentials) {
    buffer_free(&credentials->bytes);
    json_decref(credentials->offsets);
    credentials->offsets = NULL;
}
