/* The default thread count, on made-up machines. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/threads.h"

#define GROUPS "/proc/self/cgroup="
#define V2 "/sys/fs/cgroup"
#define V1 "/sys/fs/cgroup/cpu"
#define MOUNTS "/proc/self/mountinfo=22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
#define V2_MOUNT MOUNTS "30 22 0:26 / " V2 " rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNT(root)                                                        \
    MOUNTS "31 22 0:27 " root " " V2 "/cpuset rw - cgroup cgroup rw,cpuset\n" \
           "32 22 0:28 " root " " V1 " ro master:9 - cgroup cgroup rw,cpuacct,cpu\n"
#define V1_QUOTA(folder, quota) \
    V1 folder "/cpu.cfs_quota_us=" quota "\n", V1 folder "/cpu.cfs_period_us=100000\n"
#define SIBLINGS(cpu, list) \
    "/sys/devices/system/cpu/cpu" #cpu "/topology/thread_siblings_list=" list

typedef struct machine {
    const char *name;
    int expected;
    unsigned affinity;
    const char *files[7]; /* each as path=contents */
    const char *setting;
} machine;

/* clang-format off */
static const machine machines[] = {
    {"no /sys or /proc", 8, 0xFF, .files = {NULL}},
    {"affinity", 3, 0x89, .files = {NULL}},
    {"two threads a core", 2, 0x0F, .files = {
        SIBLINGS(0, "0,2\n"), SIBLINGS(1, "1,3\n"), SIBLINGS(2, "0,2\n"), SIBLINGS(3, "1,3\n")}},
    {"only second threads", 2, 0x0A, .files = {SIBLINGS(1, "0-1\n"), SIBLINGS(3, "2-3\n")}},
    {"v2 without a quota", 8, 0xFF, .files = {V2_MOUNT,
        GROUPS "0::/\n", V2 "/cpu.max=max 100000\n"}},
    {"v2 in a namespace", 2, 0xFF, .files = {V2_MOUNT,
        GROUPS "0::/\n", V2 "/cpu.max=250000 100000\n"}},
    {"v2 under one CPU", 1, 0xFF, .files = {V2_MOUNT,
        GROUPS "0::/\n", V2 "/cpu.max=20000 100000\n"}},
    {"v2 above the cores", 2, 0x03, .files = {V2_MOUNT,
        GROUPS "0::/\n", V2 "/cpu.max=900000 100000\n"}},
    {"v2 on a parent", 3, 0xFF, .files = {V2_MOUNT,
        GROUPS "0::/pods/a:b/c\n",
        V2 "/pods/a:b/c/cpu.max=600000 100000\n", V2 "/pods/cpu.max=150000 50000\n"}},
    {"v1 without a quota", 8, 0xFF, .files = {V1_MOUNT("/"),
        GROUPS "4:cpu,cpuacct:/\n", V1_QUOTA("", "-1")}},
    {"v1 on a host", 5, 0xFF, .files = {V1_MOUNT("/"),
        GROUPS "5:cpuset:/other\n4:cpuacct,cpu:/job\n0::/x\n",
        V1_QUOTA("/job", "500000"), V1_QUOTA("/other", "100000")}},
    {"v1 in a container", 4, 0xFF, .files = {V1_MOUNT("/docker/1f"),
        GROUPS "4:cpu:/docker/1f\n", V1_QUOTA("", "400000")}},
    {"v1 in a group within a container", 2, 0xFF, .files = {V1_MOUNT("/m/a\\134x2db"),
        GROUPS "4:cpu:/m/a\\x2db/web\n", V1_QUOTA("", "400000"), V1_QUOTA("/web", "200000")}},
    {"v1 with only another's group mounted", 8, 0xFF, .files = {V1_MOUNT("/docker/1"),
        GROUPS "4:cpu:/docker/1f\n", V1_QUOTA("", "400000")}},
    {"v2 mounted elsewhere", 3, 0xFF, .files = {GROUPS "0::/job\n",
        MOUNTS "30 22 0:26 / /my\\040groups rw - cgroup2 none rw\n",
        "/my groups/job/cpu.max=300000 100000\n"}},
    {"nonsense", 8, 0xFF, .files = {V2_MOUNT "\n- cgroup2\n1 2 3 / x - cgroup2 \\1",
        GROUPS "\n:\n0::\n0::x", V2 "/cpu.max=5 0"}},
    {"a setting", 6, 0x01, .setting = "6"},
    {"a huge setting", MAX_THREADS, 0x01, .setting = "99999999999999999999"},
    {"a setting that is no number", 2, 0x03, .setting = "many"},
};
/* clang-format on */

static const machine *current;

FILE *wrap_fopen(const char *path, const char *mode) __asm__("__wrap_fopen");
int wrap_affinity(pid_t pid, size_t size, cpu_set_t *set) __asm__("__wrap_sched_getaffinity");

FILE *wrap_fopen(const char *path, const char *mode) {
    const size_t length = strlen(path);
    for (const char *const *file = current->files; *file; file++)
        if (strncmp(*file, path, length) == 0 && (*file)[length] == '=')
            return fmemopen((char *)*file + length + 1, strlen(*file) - length - 1, mode);
    return NULL;
}

int wrap_affinity(pid_t pid, size_t size, cpu_set_t *set) {
    (void)pid;
    CPU_ZERO_S(size, set);
    for (size_t cpu = 0; current->affinity >> cpu; cpu++)
        if (current->affinity >> cpu & 1) CPU_SET_S(cpu, size, set);
    return 0;
}

/* Each machine is a child of a process that has already chosen, as a server's workers are. */
int main(void) {
    unsetenv("PYOV_NUM_THREADS");
    current = machines;
    int failures = threads_default() != current->expected;
    for (; current < machines + COUNT_OF(machines); current++) {
        if (fork() == 0) {
            if (current->setting) setenv("PYOV_NUM_THREADS", current->setting, 1);
            const int count = threads_default();
            if (count != current->expected)
                fprintf(stderr, "%s: %d threads, expected %d\n", current->name, count,
                        current->expected);
            _exit(count != current->expected);
        }
        int status = 1;
        wait(&status);
        failures += status != 0;
    }
    return failures != 0;
}
