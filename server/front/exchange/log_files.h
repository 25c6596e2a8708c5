/* The open files of the access logs. A file that the next config names too keeps its queue, so its
 * lines stay in order. Only the main thread may call these, unless a comment says otherwise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct log_file;

/* Keeps a copy of `fd`, unless that file is open already. NULL with errno set on failure. */
struct log_file *log_file_open(int fd, const char *name);
/* From now on, its lines go to that file. */
void log_file_replace(struct log_file *file, int fd);
/* The lines that wait are still written. */
void log_file_release(struct log_file *file);

/* Any thread. As log_writer_write. */
void log_file_write(struct log_file *file, const char *line, size_t size);

/* Closes the files that are released and written. Call it now and then. */
void log_files_tidy(void);
/* Waits for all lines, for two seconds at most for each file. */
void log_files_flush(void);
/* How many lines have been lost so far. */
uint64_t log_files_dropped(void);
