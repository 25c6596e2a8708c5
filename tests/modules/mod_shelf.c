/* Two config centres whose address is a folder and whose key is a file in it. The version is the
 * file's size. They fail as the folder's file "mode" says. */
#include <eagerd_hooks.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* -1 if there is none. */
static long read_file(const eg_watch *watch, const char *name, char *bytes, size_t room) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", watch->address, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    size_t size = fread(bytes, 1, room, file);
    fclose(file);
    return (long)size;
}

static int follow(eg_watch *watch, const eg_options *options) {
    static char value[EG_VALUE_BYTES + 1];
    const char *token = eg_option_value(options, "token");
    for (;;) {
        char mode[16] = "", version[24];
        read_file(watch, "mode", mode, sizeof mode - 1);
        if (strcmp(mode, "crash") == 0)
            abort();
        if (strcmp(mode, "doze") == 0)
            eg_watch_report(watch, "", 0, "dozing");
        if (strcmp(mode, "hang") == 0 || strcmp(mode, "doze") == 0)
            pause();
        if (strcmp(mode, "fail") == 0) {
            snprintf(watch->answer, sizeof watch->answer, "user %d is refused with %s",
                     (int)geteuid(), token ? token : "nothing");
            return EG_EIO;
        }
        long size = read_file(watch, watch->key, value, sizeof value);
        snprintf(version, sizeof version, "%ld", size);
        eg_watch_report(watch, size < 0 ? NULL : value, (size_t)size, version);
    }
}

static const char *check(const char *address, const char *key, const eg_options *options) {
    (void)key, (void)options;
    return address[0] == '/' ? NULL : "an address is an absolute path";
}

static const eg_option known[] = {{"token", EG_SECRET, "It is in the answer"}, {0}};
static const eg_centre centres[] = {
    {"shelf", known, check, follow, 0}, {"rack", known, check, follow, 0}, {0}};

EG_MODULE(shelf, .centres = centres);
