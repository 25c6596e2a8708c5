/* Loads libdw, and looks up its functions. */
#include "trace/libdw.h"

#include <dlfcn.h>

struct libdw libdw;

const char *libdw_open(void) {
    void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return "libdw.so.1 is missing; on Debian, install libdw1";
    bool whole = true;
#define LIBDW_FIND(name) whole &= (libdw.name = dlsym(library, #name)) != NULL;
    LIBDW_FUNCTIONS(LIBDW_FIND)
    return whole ? NULL : "libdw.so.1 is older than 0.188";
}
