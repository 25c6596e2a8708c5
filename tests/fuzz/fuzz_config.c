/* Fuzzes the config file. Its errors are plain lines, and a generation accepts any config that the
 * supervisor has accepted. The input is main.conf and, after a NUL, conf.d/a.conf. fence.c confines
 * the reader to their folder. */
#include "fuzz.h"

#include "base/chars.h"
#include "config/syntax/packed.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char main_path[PATH_MAX];
static int main_file, included_file;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    int folder = open(scratch_folder(), O_DIRECTORY);
    REQUIRE(folder >= 0 && mkdirat(folder, "conf.d", 0700) == 0);
    main_file = openat(folder, "main.conf", O_WRONLY | O_CREAT, 0600);
    included_file = openat(folder, "conf.d/a.conf", O_WRONLY | O_CREAT, 0600);
    snprintf(main_path, sizeof main_path, "%s/main.conf", scratch_folder());
    close(folder);
    return 0;
}

static void fill(int file, struct bytes content) {
    REQUIRE(pwrite(file, content.data, content.size, 0) == (ssize_t)content.size);
    REQUIRE(ftruncate(file, (off_t)content.size) == 0);
}

static void check_lines(const struct diagnostics *diag) {
    unsigned lines = 0;
    for (size_t i = 0; i < diag->lines.size; i++) {
        lines += diag->lines.data[i] == '\n';
        REQUIRE(diag->lines.data[i] == '\n' || !is_control(diag->lines.data[i]));
    }
    REQUIRE(lines == diag->count || diag_is_full(diag));
}

static void check_generation_accepts(const struct document *copy) {
    struct config config;
    struct diagnostics diag = {0};
    config_build(&config, copy, &diag);
    if (diag.lines.data)
        fputs(diag.lines.data, stderr);
    REQUIRE(diag.count == 0);
    config_free(&config);
}

static void check_snapshot(const struct document *document, bool is_valid, size_t cut) {
    struct buffer packed = {0}, again = {0};
    struct document copy;
    document_pack(document, &packed);
    REQUIRE(document_unpack(&copy, &packed));
    document_pack(&copy, &again);
    REQUIRE(are_alike(&packed, &again));
    if (is_valid)
        check_generation_accepts(&copy);
    document_free(&copy);

    REQUIRE(
        !document_unpack(&copy, &(struct buffer){.data = packed.data, .size = cut % packed.size}));
    document_free(&copy);
    buffer_free(&packed);
    buffer_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct bytes rest = BYTES(data, size);
    fill(main_file, take_until(&rest, '\0'));
    fill(included_file, rest);

    struct document_source source = {.file = main_path, .module_folder = "modules"};
    struct document document;
    struct config config;
    struct diagnostics diag = {0};
    REQUIRE(document_read(&document, &source, &diag));
    config_build(&config, &document, &diag);
    check_lines(&diag);
    check_lines(&config.warnings);
    check_snapshot(&document, diag.count == 0, size);
    config_free(&config);
    document_free(&document);
    diag_free(&diag);
    return 0;
}
