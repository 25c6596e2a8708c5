/* Loads a module so that its names mean what they would in a program of its own.
 *
 * The dynamic loader looks for every symbol in the server and its libraries first, so a module's
 * own `login` or `index` would be the C library's. RTLD_DEEPBIND turns that order round, but also
 * for malloc and environ, and sanitizers refuse it. So such wrongly bound references are corrected
 * here, after the loader has bound them and before any constructor runs. */
#pragma once

/* Why a module cannot be loaded, in the words of dlerror where the failure is the loader's. */
struct link_error {
    char text[1024];
};

/* Gives an address in the module whose code the calling thread is running, or NULL. */
typedef const void *running_module_fn(void);

/* Like dlopen with RTLD_NOW. The module's libraries also become visible to late-loaded libraries
 * (those that the module or its libraries open with dlopen), but not to other modules.
 * `running_module` is asked which module is opening such a library. Returns NULL on failure. Only
 * one thread at a time may call this. */
void *linker_open(const char *file, running_module_fn *running_module, struct link_error *error);
