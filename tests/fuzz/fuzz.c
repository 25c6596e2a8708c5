/* Failing, cutting an input up, and the scratch folder. */
#include "fuzz.h"

#include "base/chars.h"
#include "base/must.h"
#include "base/text.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>

void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

static void show(const char *label, const struct buffer *buffer) {
    char memory[16384];
    struct text text = TEXT_IN(memory);
    if (buffer->size > 0)
        text_escaped(&text, buffer->data, buffer->size, ESCAPE_FIELD);
    fprintf(stderr, "%s: \"%s\"\n", label, text_end(&text));
}

bool are_alike(const struct buffer *a, const struct buffer *b) {
    if (a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0))
        return true;
    show("first", a);
    show("second", b);
    return false;
}

static struct bytes take(struct bytes *input, size_t size) {
    struct bytes taken = {input->data, size < input->size ? size : input->size};
    *input = (struct bytes){input->data + taken.size, input->size - taken.size};
    return taken;
}

struct bytes take_until(struct bytes *input, char mark) {
    const char *found = memchr(input->data, mark, input->size);
    struct bytes taken = take(input, found ? (size_t)(found - input->data) : input->size);
    take(input, 1);
    return taken;
}

struct bytes take_piece(struct bytes *input, char step) {
    return take(input, 1 + (size_t)(step & 0x3f));
}

char *text_of(struct arena *arena, struct bytes bytes) {
    return must(arena_copy(arena, bytes.data, strnlen(bytes.data, bytes.size)));
}

char *header_value_of(struct arena *arena, struct bytes bytes) {
    size_t size = 0;
    while (bytes.size > 0 && is_blank(bytes.data[0]))
        take(&bytes, 1);
    while (size < bytes.size && (!is_control(bytes.data[size]) || bytes.data[size] == '\t'))
        size++;
    while (size > 0 && is_blank(bytes.data[size - 1]))
        size--;
    return text_of(arena, take(&bytes, size));
}

void append(struct buffer *buffer, const void *data, size_t size) {
    if (!buffer_append(buffer, data, size))
        must(NULL);
}

void append_text(struct buffer *buffer, const char *text) {
    append(buffer, text, strlen(text));
}

static char scratch[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void) {
    if (scratch[0])
        return scratch;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/eagerd-fuzz-XXXXXX",
             parent && parent[0] == '/' ? parent : "/tmp");
    REQUIRE(mkdtemp(scratch));
    REQUIRE(atexit(remove_scratch) == 0);
    return scratch;
}

void read_own_config(struct document *document, struct config *config, const char *text) {
    struct diagnostics diag = {0};
    REQUIRE(document_read(document, &(struct document_source){.file = "own", .text = text}, &diag));
    config_build(config, document, &diag);
    if (diag.lines.data)
        fputs(diag.lines.data, stderr);
    REQUIRE(diag.count == 0);
}
