/* The contents of an htpasswd file, indexed by name. Nothing here locks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct user {
    uint32_t name_at, hash_at; /* offsets in the text */
    uint64_t decoy_seed;
    uint64_t verified; /* for the caller: the digest of the last right password, or 0 */
};

/* A zeroed struct has no users, and may only be freed. */
struct users {
    char *text; /* the file's bytes as they are, and a NUL */
    size_t size;
    struct user *all;
    size_t count;
    uint32_t *slots; /* a hash table of indexes into `all`, plus 1 */
    size_t slot_count;
    const unsigned char *key;
};

struct password_hash {
    char text[256];
};

/* Takes `text`, even on failure. Borrows `key`, a secret of SipHash's size. False if out of
 * memory. */
bool users_parse(struct users *users, char *text, size_t size, const unsigned char *key);
void users_free(struct users *users);

/* NULL if the name is not in the file. */
struct user *users_find(const struct users *users, const char *name);

/* The hash to check a password against. For an unknown name that is a decoy: the hash of one of
 * the file's users, always the same for a given name. So even if hashes differ in cost, an unknown
 * name takes as long as a known one might. It is "" if there are no users. */
struct password_hash users_hash_for(const struct users *users, const char *name);
