/* Stores, compares and removes snapshots. Each is a folder RuntimeDir/snapshots/deploy-XXXXXX. The
 * copies of modules keep their file names, which stacks and gdb show. */
#include "supervisor/snapshot/snapshot.h"

#include "base/files.h"
#include "base/must.h"
#include "config/syntax/packed.h"
#include "ipc/pool_limits.h"
#include "os/open_in.h"
#include "os/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SNAPSHOTS "snapshots"
#define PREFIX "deploy-"

enum {
    MAX_MODULE_BYTES = 1 << 30
};

struct snapshot *snapshot_new(void) {
    return snapshot_keep(must(calloc(1, sizeof(struct snapshot))));
}

static bool has_keys(const struct config *config) {
    for (size_t i = 0; i < config->host_count; i++)
        if (config->hosts[i].tls.certificate_count > 0)
            return true;
    return false;
}

bool snapshot_read(struct snapshot *snapshot, const struct document_source *source,
                   struct diagnostics *diag) {
    if (document_read(&snapshot->document, source, diag))
        config_build(&snapshot->config, &snapshot->document, diag);
    plugins_check_options(snapshot->config.notifiers, snapshot->config.notifier_count, diag);
    plugins_check_options(snapshot->config.centres, snapshot->config.centre_count, diag);
    if (diag->count == 0 && has_keys(&snapshot->config))
        process_set_private(true);
    return diag->count == 0 && credentials_read(&snapshot->credentials, &snapshot->config, diag);
}

/* ---- Storing ---- */

static int create(const char *path, mode_t mode) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0)
        fchmod(fd, mode); /* whatever the umask */
    return fd;
}

static bool cannot_store(const struct snapshot *snapshot, int error, struct diagnostics *diag) {
    return diag_add(diag, snapshot->config.process.runtime_dir.pos,
                    "cannot store a snapshot in RuntimeDir %s: %s",
                    snapshot->config.process.runtime_dir.text, strerror(error));
}

static bool cannot_load(const struct module_config *module, const char *why,
                        struct diagnostics *diag) {
    return diag_add(diag, module->pos, "cannot load %s: %s", module->path, why);
}

static bool copy_open_module(const struct snapshot *snapshot, size_t index, int from,
                             struct diagnostics *diag) {
    const struct module_config *module = &snapshot->config.modules[index];
    struct stat before, after;
    if (fstat(from, &before) != 0 || !S_ISREG(before.st_mode))
        return cannot_load(module, "it is not a regular file", diag);
    if (before.st_size > MAX_MODULE_BYTES)
        return cannot_load(module, "it is larger than 1G", diag);
    int to = create(snapshot->copies[index], 0444), error = to < 0 ? errno : 0;
    for (ssize_t left = before.st_size, count = 1; !error && left > 0 && count > 0; left -= count)
        if ((count = sendfile(to, from, NULL, (size_t)left)) < 0)
            error = errno;
    if (to >= 0 && close(to) != 0 && !error)
        error = errno;
    if (error)
        return cannot_store(snapshot, error, diag);
    if (fstat(from, &after) != 0 || after.st_size != before.st_size ||
        after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
        after.st_mtim.tv_nsec != before.st_mtim.tv_nsec)
        return cannot_load(module, "the file changed as it was read; was it still being copied?",
                           diag);
    return true;
}

static bool copy_module(struct snapshot *snapshot, size_t index, struct diagnostics *diag) {
    const struct module_config *module = &snapshot->config.modules[index];
    struct arena *arena = &snapshot->config.arena;
    const char *name = strrchr(module->path, '/') + 1;
    snapshot->copies[index] = path_resolve(arena, snapshot->folder, name);
    if (access(snapshot->copies[index], F_OK) == 0)
        snapshot->copies[index] =
            must(arena_format(arena, "%s/%zu-%s", snapshot->folder, index, name));
    int from = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (from < 0)
        return cannot_load(module, strerror(errno), diag);
    bool copied = copy_open_module(snapshot, index, from, diag);
    close(from);
    return copied;
}

/* Returns 0 or an errno. The config may hold secrets, so only the supervisor's user can read it. */
static int store_document(struct snapshot *snapshot) {
    struct buffer *packed = &snapshot->packed;
    snapshot->document_file = path_resolve(&snapshot->config.arena, snapshot->folder, "config");
    document_pack(&snapshot->document, packed);
    int fd = create(snapshot->document_file, 0400);
    int error = fd < 0 ? errno : -write_all(fd, packed->data, packed->size, NULL);
    buffer_free(packed);
    return fd >= 0 && close(fd) != 0 && !error ? errno : error;
}

/* Returns 0 or an errno. The folder is closed to all but the generation's group. */
static int make_folder(struct snapshot *snapshot) {
    struct config *config = &snapshot->config;
    char *folder = path_resolve(&config->arena, config->process.runtime_dir.text,
                                SNAPSHOTS "/" PREFIX "XXXXXX");
    int error = -make_parent_folders(folder);
    if (error || !mkdtemp(folder))
        return error ? error : errno;
    snapshot->folder = folder;
    if (config->process.account.gid != UNSET &&
        chown(folder, (uid_t)-1, (gid_t)config->process.account.gid) == 0)
        chmod(folder, 0710);
    return 0;
}

bool snapshot_store(struct snapshot *snapshot, struct diagnostics *diag) {
    struct config *config = &snapshot->config;
    struct statvfs filesystem;
    int error = make_folder(snapshot);
    if (!error)
        error = store_document(snapshot);
    if (error)
        return cannot_store(snapshot, error, diag);
    if (statvfs(snapshot->folder, &filesystem) == 0 && (filesystem.f_flag & ST_NOEXEC))
        return diag_add(
            diag, config->process.runtime_dir.pos,
            "RuntimeDir %s is mounted noexec, and modules run from copies there; choose "
            "another, such as /var/lib/eagerd",
            config->process.runtime_dir.text);
    snapshot->copies = must(arena_zalloc(&config->arena, config->module_count * sizeof(char *)));
    bool stored = true;
    for (size_t i = 0; i < config->module_count; i++)
        stored &= copy_module(snapshot, i, diag);
    return stored;
}

/* ---- Comparing ---- */

static bool same_content(const char *a, const char *b) {
    int fds[] = {open(a, O_RDONLY | O_CLOEXEC), open(b, O_RDONLY | O_CLOEXEC)};
    char pieces[2][16384];
    ssize_t size;
    bool same;
    do {
        size = read(fds[0], pieces[0], sizeof pieces[0]);
        same = size >= 0 && read(fds[1], pieces[1], sizeof pieces[1]) == size &&
               memcmp(pieces[0], pieces[1], (size_t)size) == 0;
    } while (same && size > 0);
    for (size_t i = 0; i < 2; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return same;
}

static const char *copy_of(const struct snapshot *snapshot, const char *name) {
    for (size_t i = 0; i < snapshot->config.module_count; i++)
        if (same_module_name(snapshot->config.modules[i].name, name))
            return snapshot->copies[i];
    return NULL;
}

static void add_change(json_t *modules, const char *name, const char *change) {
    json_array_append_new(modules,
                          json_pack("{s:o, s:s}", "name", json_text(name), "change", change));
}

json_t *snapshot_compare(const struct snapshot *before, const struct snapshot *after) {
    json_t *modules = json_array();
    for (size_t i = 0; i < after->config.module_count; i++) {
        const char *name = after->config.modules[i].name, *old = copy_of(before, name);
        if (!old || !same_content(old, after->copies[i]))
            add_change(modules, name, old ? "changed" : "added");
    }
    for (size_t i = 0; i < before->config.module_count; i++)
        if (!copy_of(after, before->config.modules[i].name))
            add_change(modules, before->config.modules[i].name, "removed");
    const struct buffer *old = &before->credentials.bytes, *new = &after->credentials.bytes;
    bool is_renewed =
        old->size != new->size || (old->size && memcmp(old->data, new->data, old->size) != 0);
    return json_pack("{s:b, s:b, s:o}", "config",
                     !same_content(before->document_file, after->document_file), "certificates",
                     is_renewed, "modules", modules);
}

bool snapshot_is_unchanged(const json_t *changes) {
    return !json_true_at(changes, "config") && !json_true_at(changes, "certificates") &&
           json_array_size(json_object_get(changes, "modules")) == 0;
}

/* ---- Removing ---- */

/* Removes a folder that has no subfolders. Follows no symbolic link. */
static void remove_folder(int parent, const char *path) {
    int fd = open_in(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, 0);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(fd, entry->d_name, 0);
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    unlinkat(parent, path, AT_REMOVEDIR);
}

void snapshot_take_ready(struct snapshot *snapshot, const json_t *ready) {
    struct config *config = &snapshot->config;
    const json_t *pools = json_object_get(ready, "pools");
    if (snapshot->types)
        return;
    snapshot->types = json_incref(json_object_get(ready, "types"));
    for (size_t i = 0; i < config->executor_count; i++) {
        if (!json_is_object(json_array_get(pools, i)))
            continue;
        struct pool_limits *limits = must(arena_alloc(&config->arena, sizeof *limits));
        pool_limits_from_json(limits, json_array_get(pools, i));
        config->executors[i].limits = limits;
    }
}

/* Unlinks by name, which needs no descriptor and no memory: a deploy may have failed for lack of
 * those. */
static void remove_files(const struct snapshot *snapshot) {
    if (snapshot->document_file)
        unlink(snapshot->document_file);
    for (size_t i = 0; snapshot->copies && i < snapshot->config.module_count; i++)
        if (snapshot->copies[i])
            unlink(snapshot->copies[i]);
    if (rmdir(snapshot->folder) != 0)
        remove_folder(AT_FDCWD, snapshot->folder);
}

void snapshot_release(struct snapshot *snapshot) {
    if (!snapshot || --snapshot->references > 0)
        return;
    if (snapshot->folder)
        remove_files(snapshot);
    json_decref(snapshot->types);
    buffer_free(&snapshot->packed);
    credentials_free(&snapshot->credentials);
    config_free(&snapshot->config);
    document_free(&snapshot->document);
    free(snapshot);
}

void snapshots_prune(const char *runtime_dir) {
    struct arena arena = {0};
    const char *path = path_resolve(&arena, runtime_dir, SNAPSHOTS);
    DIR *all = opendir(path);
    for (const struct dirent *entry; all && (entry = readdir(all));)
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0)
            remove_folder(dirfd(all), entry->d_name);
    if (all)
        closedir(all);
    rmdir(path);
    arena_release(&arena);
}
