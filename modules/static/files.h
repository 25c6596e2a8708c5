/* Opens what is below a folder, and nothing else. Each function gives a descriptor, or -errno. */
#pragma once

#include <sys/stat.h>

/* Opens the root folder that `path` names at this moment. */
int open_root(const char *path);

/* Opens a regular file for reading, and fills in `status`. -EISDIR for a folder, -ENXIO for a FIFO,
 * a device or a socket, -EXDEV if a symbolic link leads out of the root. */
int open_file(int root, const char *path, struct stat *status);
