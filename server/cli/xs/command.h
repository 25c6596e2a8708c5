/* Builds argument lists, and runs them as programs without a shell. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* A zeroed struct is an empty list. The strings are not copied. */
struct args {
    const char **items;
    size_t count;
};

void args_add(struct args *args, struct arena *arena, const char *word);
void args_add_all(struct args *args, struct arena *arena, const char *const *items, size_t count);

#define ARGS_ADD(args, arena, ...)                                                                 \
    args_add_all(args, arena, (const char *[]){__VA_ARGS__},                                       \
                 sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

/* Splits `text` at blanks outside quotes, and adds the words. On failure it prints why. */
bool args_split(struct args *args, struct arena *arena, const char *text);

/* Runs the command and waits; true if it exits with 0. With `echo`, prints the command first. */
bool command_run(const struct args *command, bool echo);

/* Runs the command and collects its standard output, even if it fails. Discards standard error. */
void command_read(const struct args *command, struct buffer *output);
