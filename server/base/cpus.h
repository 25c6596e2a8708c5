/* How many CPUs this process can really use. */
#pragma once

/* The affinity mask, capped by the cgroup's CPU quota rounded up. At least 1. */
int usable_cpus(void);

/* The cgroup's quota in CPUs, or INT_MAX for none. `membership` is a file like /proc/self/cgroup,
 * and `mount` is where the hierarchies are mounted. */
int cgroup_cpus(const char *membership, const char *mount);
