/* Lists of words, and running one as a program. No shell ever sees them. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* All zero is an empty list. It points to its words, and does not copy them. */
struct words {
    const char **items;
    size_t count;
};

void words_add(struct words *words, struct arena *arena, const char *word);
void words_add_all(struct words *words, struct arena *arena, const char *const *items,
                   size_t count);

#define WORDS_ADD(words, arena, ...)                                                               \
    words_add_all(words, arena, (const char *[]){__VA_ARGS__},                                     \
                  sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

/* Adds the words of `text`, which blanks divide and quotes join. False once it has said why. */
bool words_split(struct words *words, struct arena *arena, const char *text);

/* Waits for it. True if it exits with 0. With `echo`, it is printed first. */
bool command_run(const struct words *command, bool echo);

/* Collects what it prints, whether it succeeds or not, and drops its errors. */
void command_read(const struct words *command, struct buffer *output);
