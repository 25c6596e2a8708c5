/* The packed form is a sequence of NUL-terminated strings: the format's name, the document, and a
 * CRC-32 of both. An empty file name ends a list of nodes. */
#include "config/syntax/packed.h"

#include "base/must.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const char FORMAT[] = "eagerd snapshot 1";

struct checksum {
    char text[9];
};

static struct checksum checksum_of(const char *data, size_t size) {
    struct checksum checksum;
    snprintf(checksum.text, sizeof checksum.text, "%08x",
             (unsigned)crc32_z(0, (const Bytef *)data, size));
    return checksum;
}

static void put(struct buffer *bytes, const char *text) {
    buffer_must_append(bytes, text, strlen(text) + 1);
}

static void put_number(struct buffer *bytes, size_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", number);
    put(bytes, digits);
}

static void put_nodes(struct buffer *bytes, const struct node *node) {
    for (; node; node = node->next) {
        put(bytes, node->pos.file);
        put_number(bytes, node->pos.line);
        put(bytes, node->name);
        put_number(bytes, node->word_count);
        for (size_t i = 0; i < node->word_count; i++)
            put(bytes, node->words[i]);
        put_nodes(bytes, node->children);
    }
    put(bytes, "");
}

void document_pack(const struct document *document, struct buffer *bytes) {
    put(bytes, FORMAT);
    put(bytes, document->file);
    put(bytes, document->root);
    put_nodes(bytes, document->first);
    put(bytes, checksum_of(bytes->data, bytes->size).text);
}

struct cursor {
    const char *at, *end;
    bool is_truncated;
};

static const char *take(struct cursor *cursor) {
    cursor->is_truncated |= cursor->at >= cursor->end;
    const char *text = cursor->is_truncated ? "" : cursor->at;
    cursor->at += cursor->is_truncated ? 0 : strlen(text) + 1;
    return text;
}

static struct node *take_nodes(struct cursor *cursor, struct arena *arena) {
    struct node *first = NULL, **tail = &first;
    for (const char *file; *(file = take(cursor));) {
        struct node *node = *tail = must(arena_zalloc(arena, sizeof *node));
        node->pos = (struct source_pos){file, (unsigned)strtoul(take(cursor), NULL, 10)};
        node->name = take(cursor);
        node->word_count = (uint16_t)strtoul(take(cursor), NULL, 10);
        node->words = must(arena_alloc(arena, node->word_count * sizeof(char *)));
        for (size_t i = 0; i < node->word_count; i++)
            node->words[i] = take(cursor);
        node->children = take_nodes(cursor, arena);
        tail = &node->next;
    }
    return first;
}

bool document_unpack(struct document *document, const struct buffer *bytes) {
    *document = (struct document){.is_snapshot = true};
    if (bytes->size < sizeof FORMAT + sizeof(struct checksum))
        return false;
    size_t size = bytes->size - sizeof(struct checksum);
    if (memcmp(bytes->data, FORMAT, sizeof FORMAT) != 0 ||
        memcmp(bytes->data + size, checksum_of(bytes->data, size).text, sizeof(struct checksum)) !=
            0)
        return false;

    const char *copy = must(arena_copy(&document->arena, bytes->data, size));
    struct cursor cursor = {.at = copy + sizeof FORMAT, .end = copy + size};
    document->file = take(&cursor);
    document->root = take(&cursor);
    document->first = take_nodes(&cursor, &document->arena);
    return !cursor.is_truncated;
}
