/* How many threads to use when nobody says, and at most. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/threads.h"

/* Reads up to two leading numbers of the file folder/name; what is not there reads as 0. */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
    char path[PATH_MAX], line[128] = "";
    FILE *stream =
        snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
    if (stream) {
        if (!fgets(line, sizeof line, stream)) line[0] = 0;
        fclose(stream);
    }
    char *rest;
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

enum { MOST_CPUS = 8192 };

static long logical_cpus(void) {
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
    return CPU_COUNT_S(sizeof allowed, allowed);
}

/* Cores with a logical CPU in the affinity mask. A core is known by its first logical CPU. */
static long physical_cores(void) {
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    bool seen[MOST_CPUS] = {0};
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
    long count = 0;
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof allowed, allowed)) continue;
        char path[96], line[32] = "";
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 cpu);
        FILE *stream = fopen(path, "re");
        const size_t core =
            stream && fgets(line, sizeof line, stream) ? strtoul(line, NULL, 10) % MOST_CPUS : cpu;
        if (stream) fclose(stream);
        count += !seen[core];
        seen[core] = true;
    }
    return count;
}

/* The tightest quota, in whole CPUs, of a control group and its parents under `mount`. */
static long group_quota(const char *mount, const char *group) {
    char folder[PATH_MAX];
    long tightest = LONG_MAX;
    if (snprintf(folder, sizeof folder, "%s%s", mount, group) >= PATH_MAX) return tightest;
    for (char *end = folder + strlen(folder); end >= folder + strlen(mount);
         end = strrchr(folder, '/')) {
        *end = 0;
        long v2[2], v1_quota[2], v1_period[2];
        read_numbers(folder, "cpu.max", v2);
        read_numbers(folder, "cpu.cfs_quota_us", v1_quota);
        read_numbers(folder, "cpu.cfs_period_us", v1_period);
        const long quota = v2[0] > 0 ? v2[0] : v1_quota[0],
                   period = v2[0] > 0 ? v2[1] : v1_period[0];
        if (quota > 0 && period > 0 && quota / period < tightest) tightest = quota / period;
    }
    return tightest;
}

static bool lists_cpu(char *names) {
    for (const char *name; (name = strsep(&names, ",\n"));)
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

/* The next field of a line of mountinfo, which has spaces and backslashes in octal; or "". */
static char *next_field(char **line) {
    char *field = *line ? strsep(line, " ") : "";
    for (char *at = field; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
        *at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return field;
}

/* A hierarchy may be mounted anywhere, and from any of its groups down, as containers do. */
static long mounted_quota(const char *group, bool is_v2) {
    long tightest = LONG_MAX;
    FILE *stream = fopen("/proc/self/mountinfo", "re");
    if (!stream) return tightest;
    for (char line[2 * PATH_MAX]; fgets(line, sizeof line, stream);) {
        char *rest = line;
        for (int i = 0; i < 3; i++) next_field(&rest);
        const char *root = next_field(&rest), *mount = next_field(&rest);
        while (rest && strcmp(next_field(&rest), "-") != 0) {
        }
        if (strcmp(next_field(&rest), is_v2 ? "cgroup2" : "cgroup") != 0) continue;
        next_field(&rest);
        const size_t above = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (*mount != '/' || !(is_v2 || lists_cpu(rest)) || strncmp(group, root, above) != 0 ||
            (group[above] && group[above] != '/'))
            continue;
        const long quota = group_quota(mount, group + above);
        if (quota < tightest) tightest = quota;
    }
    fclose(stream);
    return tightest;
}

static long cgroup_quota(void) {
    long tightest = LONG_MAX;
    FILE *stream = fopen("/proc/self/cgroup", "re");
    if (!stream) return tightest;
    for (char line[PATH_MAX]; fgets(line, sizeof line, stream);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        const bool is_v2 = group && !*controllers;
        if (!is_v2 && !(group && lists_cpu(controllers))) continue;
        const long quota = mounted_quota(group, is_v2);
        if (quota < tightest) tightest = quota;
    }
    fclose(stream);
    return tightest;
}

/* 0 until they are chosen. Threads that choose at the same time choose the same. */
static atomic_int default_count, most_threads;

/* A server's workers often narrow their affinity or join a group of their own. */
static void forget_counts(void) { default_count = 0; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_counts); }

static size_t count_from(const char *variable) {
    const char *setting = getenv(variable);
    const long count = setting ? strtol(setting, NULL, 10) : 0;
    return count > 0 ? (size_t)count : 0;
}

static void choose_counts(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    size_t usual = count_from("PYOV_NUM_THREADS"), most = count_from("PYOV_MAX_THREADS");
    if (!usual) usual = max_size(min_size((size_t)physical_cores(), (size_t)cgroup_quota()), 1);
    if (!most) most = max_size(usual, (size_t)logical_cpus());
    most_threads = (int)min_size(most, MAX_THREADS);
    default_count = (int)min_size(usual, (size_t)most_threads);
}

int threads_default(void) { return threads_resolve(0); }

int threads_resolve(int wanted) {
    if (!default_count) choose_counts();
    return wanted <= 0 ? default_count : wanted < most_threads ? wanted : most_threads;
}
