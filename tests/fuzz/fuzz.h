/* What the fuzz targets share. docs/internals/fuzzing.md describes them. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

#include <stdint.h>
#include <string.h>

/* libFuzzer calls these: the first once, if the target has it, and the second for each input. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Asserts a property. If it does not hold, libFuzzer keeps the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Whether two buffers are equal. It prints both if they differ. */
bool are_alike(const struct buffer *a, const struct buffer *b);

struct bytes {
    const char *data;
    size_t size;
};

#define BYTES(data, size) ((struct bytes){(const char *)(data), (size)})

/* Takes off what comes before the first `mark`, and the mark. Without one, it takes all. */
struct bytes take_until(struct bytes *input, char mark);

/* Takes off a piece of 1 to 64 bytes, or what is left, by the low six bits of `step`. */
struct bytes take_piece(struct bytes *input, char step);

/* A plan says how to cut an input up, with a byte for each step, and is repeated as needed. */
static inline char plan_step(struct bytes plan, size_t index) {
    return (char)(plan.size ? plan.data[index % plan.size] : 0);
}

/* A copy of exactly that size and a NUL, so that ASan sees a read beyond it. */
char *text_of(struct arena *arena, struct bytes bytes);

/* A header's value as a protocol gives it: trimmed, and cut at the first forbidden byte. */
char *header_value_of(struct arena *arena, struct bytes bytes);

void append(struct buffer *buffer, const void *data, size_t size);
void append_text(struct buffer *buffer, const char *text);

/* A temporary folder, which is removed when the process exits. */
const char *scratch_folder(void);

/* For a target's own config, which must be valid. */
void read_own_config(struct document *document, struct config *config, const char *text);
