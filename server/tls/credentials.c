/* Reads and indexes the certificate and key files. A file that several lines name is read once. */
#include "tls/credentials.h"

#include "base/files.h"
#include "base/must.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 20,
    READ_BYTES = 4096,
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

static void wipe_and_free(struct credentials *credentials) {
    if (credentials->bytes.data)
        explicit_bzero(credentials->bytes.data, credentials->bytes.capacity);
    free(credentials->bytes.data);
}

/* Neither realloc nor buffer_append would wipe the memory that it leaves. */
static bool reserve(struct credentials *credentials, size_t extra) {
    size_t needed = credentials->bytes.size + extra;
    if (credentials->bytes.data && needed <= credentials->bytes.capacity)
        return true;
    char *bytes = malloc(2 * needed);
    if (!bytes)
        return false;
    if (credentials->bytes.data)
        memcpy(bytes, credentials->bytes.data, credentials->bytes.size);
    wipe_and_free(credentials);
    credentials->bytes.data = bytes;
    credentials->bytes.capacity = 2 * needed;
    return true;
}

static void append_string(struct credentials *credentials, const char *string) {
    size_t size = strlen(string) + 1;
    for (int tries = 0; !reserve(credentials, size); tries++)
        if (!await_memory(tries))
            out_of_memory();
    memcpy(credentials->bytes.data + credentials->bytes.size, string, size);
    credentials->bytes.size += size;
}

/* Reads in place, so that no key passes through the stack. Returns 0 or -errno. */
static int append_file(struct credentials *credentials, int fd, size_t limit) {
    for (size_t start = credentials->bytes.size; credentials->bytes.size - start <= limit;) {
        if (!reserve(credentials, READ_BYTES))
            return -ENOMEM;
        ssize_t count = read(fd, credentials->bytes.data + credentials->bytes.size, READ_BYTES);
        if (count == 0)
            return 0;
        if (count > 0)
            credentials->bytes.size += (size_t)count;
        else if (errno != EINTR)
            return -errno;
    }
    return -EFBIG;
}

/* Returns what is wrong with the file, or NULL. */
static const char *append_text(struct credentials *credentials, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return "it is not a regular file";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* it may have become a FIFO since */
    if (fd < 0)
        return strerror(errno);
    size_t start = credentials->bytes.size;
    int error = append_file(credentials, fd, MAX_FILE_BYTES);
    close(fd);
    if (error)
        return error == -EFBIG ? "it is larger than 1M" : strerror(-error);
    if (credentials->bytes.size == start)
        return "it is empty";
    return memchr(credentials->bytes.data + start, '\0', credentials->bytes.size - start)
               ? "it is not PEM text; convert DER, PFX or UTF-16"
               : NULL;
}

static void add(struct credentials *credentials, const char *directive, struct word path,
                struct diagnostics *diag) {
    if (!path.text || credentials_find(credentials, path.text))
        return;
    size_t start = credentials->bytes.size;
    append_string(credentials, path.text);
    size_t content_start = credentials->bytes.size;
    const char *problem = append_text(credentials, path.text);
    if (problem) {
        diag_add(diag, path.pos, "%s %s: %s", directive, path.text, problem);
        credentials->bytes.size = content_start;
    }
    append_string(credentials, "");
    index_from(credentials, start);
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
    int error = append_file(credentials, fd, SIZE_MAX / 2);
    if (!error)
        index_from(credentials, 0);
    return error;
}

void credentials_free(struct credentials *credentials) {
    wipe_and_free(credentials);
    json_decref(credentials->offsets);
    *credentials = (struct credentials){0};
}
