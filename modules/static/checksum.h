/* Checksums of files' content, remembered for as long as a file stays unchanged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* `file` is the status of `fd`. False if it cannot be read. Any thread. */
bool checksum_of(int fd, const struct stat *file, uint32_t *checksum);
