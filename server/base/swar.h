/* Scans text eight bytes at a time in a 64-bit word (SWAR). Each test returns a mask that is 0 if
 * no byte matches. Masks may be joined with |. Only the first marked byte is sure to be a match. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    WORD_BYTES = sizeof(uint64_t)
};

#define IN_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t swar_at(const char *data) {
    uint64_t word;
    memcpy(&word, data, sizeof word);
    return le64toh(word);
}

/* `limit` is at most 128. */
static inline uint64_t swar_below(uint64_t word, unsigned char limit) {
    return (word - IN_EACH_BYTE(limit)) & ~word & IN_EACH_BYTE(0x80);
}

static inline uint64_t swar_has(uint64_t word, unsigned char byte) {
    return swar_below(word ^ IN_EACH_BYTE(byte), 1);
}

static inline uint64_t swar_beyond_ascii(uint64_t word) {
    return word & IN_EACH_BYTE(0x80);
}

static inline uint64_t swar_controls(uint64_t word) {
    return swar_below(word, ' ') | swar_has(word, 0x7f);
}

/* The index of the first marked byte. The mask must not be 0. */
static inline size_t swar_first(uint64_t mask) {
    return (size_t)__builtin_ctzll(mask) / 8;
}
