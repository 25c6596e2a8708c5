/* Reads the affinity mask and the quota of cgroups v1 and v2. */
#include "base/cpus.h"

#include "base/buffer.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The number at `index` in a file of numbers; 0 or less if it is missing or says "max". */
static long read_number(const char *folder, const char *name, int index) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    struct buffer content = {0};
    long number = 0;
    if (buffer_read_file(&content, path, 256) == 0 && content.data) {
        char *at = content.data;
        for (int i = 0; i <= index; i++)
            number = strtol(at, &at, 10);
    }
    buffer_free(&content);
    return number;
}

/* A parent's quota binds its children, so take the least on the way up. */
static long least_quota(long cpus, const char *mount, const char *group, bool unified) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", mount, unified ? "" : "/cpu", group);
    while (strlen(folder) >= strlen(mount)) {
        long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
        long period = read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
        if (quota > 0 && period > 0)
            cpus = MIN(cpus, (quota + period - 1) / period);
        char *slash = strrchr(folder, '/');
        if (!slash)
            break;
        *slash = '\0';
    }
    return cpus;
}

int cgroup_cpus(const char *membership, const char *mount) {
    struct buffer content = {0};
    long cpus = INT_MAX;
    buffer_read_file(&content, membership, 65536);
    /* Each line is "id:controllers:path"; v2 has no controllers. */
    for (char *rest = content.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                cpus = least_quota(cpus, mount, line, !*name);
    }
    buffer_free(&content);
    return (int)cpus;
}

int usable_cpus(void) {
    cpu_set_t mask;
    int cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                             : (int)sysconf(_SC_NPROCESSORS_ONLN);
    int quota = cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
    return MAX(1, MIN(quota, cpus));
}
