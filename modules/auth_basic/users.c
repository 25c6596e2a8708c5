/* Parses an htpasswd file, and finds a user's hash or a decoy in it. */
#include "users.h"

#include <apr_siphash.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SLOT_COUNT = 16
};

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

/* Decoys use a fixed key. If they changed with each process, that would set unknown names apart. */
static const unsigned char DECOY_KEY[APR_SIPHASH_KSIZE];

static size_t name_size(const char *name) {
    return strcspn(name, ":\n");
}

static size_t hash_size(const char *hash) {
    return strcspn(hash, ": \t\r\n");
}

/* ---- The index ---- */

/* The slot that has this name, or else the empty one where it belongs. */
static uint32_t *slot_for(const struct users *users, const char *name, size_t size) {
    for (uint64_t at = apr_siphash24(name, size, users->key);; at++) {
        uint32_t *slot = &users->slots[at & (users->slot_count - 1)];
        if (!*slot)
            return slot;
        const struct user *user = &users->all[*slot - 1];
        if (user->hash_at - user->name_at == size + strlen(":") &&
            memcmp(users->text + user->name_at, name, size) == 0)
            return slot;
    }
}

/* Doubles the room for users. At least half of the slots stay empty. */
static bool grow(struct users *users) {
    users->slot_count = users->slot_count ? 2 * users->slot_count : FIRST_SLOT_COUNT;
    struct user *all = reallocarray(users->all, users->slot_count / 2, sizeof *all);
    if (!all)
        return false;
    users->all = all;
    free(users->slots);
    if (!(users->slots = calloc(users->slot_count, sizeof *users->slots)))
        return false;
    for (uint32_t i = 0; i < users->count; i++) {
        const char *name = users->text + all[i].name_at;
        *slot_for(users, name, name_size(name)) = i + 1;
    }
    return true;
}

/* A line is NAME:HASH, and may go on after a second colon. The first line for a name counts. */
static bool add_line(struct users *users, const char *line) {
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    const char *name = line + strspn(line, " \t\r");
    size_t size = name_size(name);
    if (size == 0 || name[size] != ':' || *name == '#')
        return true;
    uint32_t *slot = slot_for(users, name, size);
    if (*slot)
        return true;

    const char *hash = name + size + 1;
    users->all[users->count++] =
        (struct user){.name_at = (uint32_t)(name - users->text),
                      .hash_at = (uint32_t)(hash - users->text),
                      .decoy_seed = apr_siphash24(hash, hash_size(hash), DECOY_KEY)};
    *slot = (uint32_t)users->count;
    return users->count < users->slot_count / 2 || grow(users);
}

bool users_parse(struct users *users, char *text, size_t size, const unsigned char *key) {
    *users = (struct users){.text = text, .size = size, .key = key};
    bool has_memory = grow(users);
    for (size_t at = 0; has_memory && at < size;) {
        const char *end = memchr(text + at, '\n', size - at);
        has_memory = add_line(users, text + at);
        at = end ? (size_t)(end - text) + 1 : size;
    }
    if (!has_memory)
        users_free(users);
    return has_memory;
}

void users_free(struct users *users) {
    if (users->all)
        explicit_bzero(users->all, users->count * sizeof *users->all);
    free(users->all);
    free(users->slots);
    free(users->text);
    *users = (struct users){0};
}

/* ---- Looking up ---- */

struct user *users_find(const struct users *users, const char *name) {
    uint32_t number = *slot_for(users, name, strlen(name));
    return number ? &users->all[number - 1] : NULL;
}

/* The user with the highest rank for this name, so that an edit of the file moves few decoys. A
 * client cannot predict a rank, since the hash that gave the seed has a salt. */
static const struct user *decoy_for(const struct users *users, const char *name) {
    uint64_t factor = apr_siphash24(name, strlen(name), DECOY_KEY) | 1, best_rank = 0;
    const struct user *decoy = NULL;
    for (size_t i = 0; i < users->count; i++) {
        uint64_t rank = users->all[i].decoy_seed * factor;
        if (rank >= best_rank) {
            best_rank = rank;
            decoy = &users->all[i];
        }
    }
    return decoy;
}

struct password_hash users_hash_for(const struct users *users, const char *name) {
    /* Volatile, so that the search for a decoy also takes its time for a known user. */
    const struct user *volatile decoy = decoy_for(users, name);
    const struct user *known = users_find(users, name), *user = known ? known : decoy;
    const char *text = user ? users->text + user->hash_at : "";
    struct password_hash hash;
    snprintf(hash.text, sizeof hash.text, "%.*s", (int)hash_size(text), text);
    return hash;
}
