#include "limits/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/str.h"
#include "limits/census.h"
#include "limits/limits.h"

#define PREFIX "berm-run-"
/* Where berm's own processes wait when they have to step aside. */
#define ASIDE "berm-supervisor"

enum {
    PERIOD_US = 100000,
    ATTEMPTS = 8,
};

static int write_number(int dir, const char *name, uint64_t number) {
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, number);
    return write_text(dir, name, text);
}

static uint64_t read_number(const struct cgroup *group, const char *name, const char *key) {
    AUTO_BUF struct buf text = {0};
    (void)read_kernel_file(group->dir, name, &text);
    return number_after(buf_str(&text), key);
}

static int lock(int parent, const char *name) {
    AUTO_CLOSE int dir = open_no_links(parent, name, O_RDONLY | O_DIRECTORY, 0);
    if (dir < 0)
        return dir;
    if (flock(dir, LOCK_EX | LOCK_NB) < 0 || faccessat(dir, "cgroup.procs", F_OK, 0) < 0)
        return -errno;
    return take_fd(&dir);
}

static void sweep(int parent) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(parent, ".");
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        AUTO_CLOSE int left = str_after(entry->d_name, PREFIX) ? lock(parent, entry->d_name) : -1;
        if (left >= 0)
            (void)unlinkat(parent, entry->d_name, AT_REMOVEDIR);
    }
}

static void step_back(int parent) {
    (void)write_text(parent, "cgroup.subtree_control", "-memory");
    (void)write_text(parent, "cgroup.subtree_control", "-cpu");
    (void)write_text(parent, "cgroup.procs", "0");
    (void)unlinkat(parent, ASIDE, AT_REMOVEDIR);
}

static void remove_one(struct cgroup *group) {
    /* A process that has been reaped may take a moment more to leave. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (unlinkat(group->parent, group->name, AT_REMOVEDIR) == 0 || errno != EBUSY)
            break;
        usleep(1000U << attempt);
    }
    if (group->home.step_aside)
        step_back(group->parent);
    close_fd(&group->dir);
    close_fd(&group->parent);
}

static int make_one(struct cgroup *group) {
    sweep(group->parent);
    if (group->home.step_aside) {
        if (mkdirat(group->parent, ASIDE, 0755) < 0 && errno != EEXIST)
            return -errno;
        int error = write_text(group->parent, ASIDE "/cgroup.procs", "0");
        if (error < 0)
            return error;
    }
    /* Another berm's sweep can take it before it is locked. */
    for (int attempt = 0; group->dir < 0 && attempt < ATTEMPTS; attempt++) {
        if (mkdirat(group->parent, group->name, 0755) < 0 && errno != EEXIST)
            return -errno;
        if ((group->dir = lock(group->parent, group->name)) < 0)
            usleep(1000U << attempt);
    }
    return group->dir < 0 ? group->dir : 0;
}

static int add(struct cgroups *groups, const struct cgroup_home *home, const char *run_id,
               const char *enabling, const struct cgroup **added) {
    struct cgroup *group = groups->at;
    if (groups->count == 0 || !str_eq(group->home.path, home->path)) {
        int parent = open(home->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (parent < 0)
            return -errno;
        group = &groups->at[groups->count];
        *group = (struct cgroup){.home = *home, .parent = parent, .dir = -1};
        snprintf(group->name, sizeof(group->name), PREFIX "%s", run_id);
        int error = make_one(group);
        if (error < 0) {
            remove_one(group);
            return error;
        }
        groups->count++;
    }
    int error =
        home->version == 2 ? write_text(group->parent, "cgroup.subtree_control", enabling) : 0;
    *added = error < 0 ? NULL : group;
    return error;
}

int cgroups_add_memory(struct cgroups *groups, const struct cgroup_home *home, const char *run_id) {
    return add(groups, home, run_id, "+memory", &groups->memory);
}

int cgroups_add_fence(struct cgroups *groups, const struct cgroup_home *home, const char *run_id) {
    for (size_t i = 0; i < groups->count; i++)
        if (str_eq(groups->at[i].home.path, home->path))
            return 0;
    const struct cgroup *added = NULL;
    return add(groups, home, run_id, "", &added);
}

int cgroups_add_cpu(struct cgroups *groups, const struct cgroup_home *home, const char *run_id,
                    uint64_t thousandths) {
    int error = add(groups, home, run_id, "+cpu", &groups->cpu);
    uint64_t quota = thousandths * PERIOD_US / ONE_CPU;
    if (error < 0)
        return error;
    int dir = groups->cpu->dir;
    if (home->version == 2)
        return write_text(dir, "cpu.max", str_fmt("%" PRIu64 " %d", quota, PERIOD_US));
    if ((error = write_number(dir, "cpu.cfs_period_us", PERIOD_US)) == 0)
        error = write_number(dir, "cpu.cfs_quota_us", quota);
    /* v1 refuses a quota above a parent's, which then holds the command tighter than asked. */
    return error == -EINVAL ? 0 : error;
}

/* Swap is closed, or a runaway would fill it before it met the limit. */
int cgroups_limit_memory(const struct cgroups *groups, uint64_t bytes) {
    int dir = groups->memory->dir;
    if (groups->memory->home.version == 2) {
        (void)write_text(dir, "memory.swap.max", "0");
        (void)write_text(dir, "memory.oom.group", "1");
        return write_number(dir, "memory.max", bytes);
    }
    int error = write_number(dir, "memory.limit_in_bytes", bytes);
    if (error == 0 && write_number(dir, "memory.memsw.limit_in_bytes", bytes) < 0)
        (void)write_text(dir, "memory.swappiness", "0");
    /* A parent that has the OOM killer turned off passes that on, and the command would hang. */
    if (error == 0 && read_number(groups->memory, "memory.oom_control", "oom_kill_disable "))
        error = write_text(dir, "memory.oom_control", "0");
    return error;
}

int cgroups_admit(const struct cgroups *groups, pid_t pid) {
    int error = 0;
    for (size_t i = 0; error == 0 && i < groups->count; i++)
        error = write_number(groups->at[i].dir, "cgroup.procs", (uint64_t)pid);
    return error;
}

void cgroups_unthrottle(const struct cgroups *groups) {
    if (groups->cpu && groups->cpu->home.version == 2)
        (void)write_text(groups->cpu->dir, "cpu.max", "max");
    else if (groups->cpu)
        (void)write_text(groups->cpu->dir, "cpu.cfs_quota_us", "-1");
}

void cgroups_remove(struct cgroups *groups) {
    while (groups->count > 0)
        remove_one(&groups->at[--groups->count]);
    groups->memory = groups->cpu = NULL;
}

/* "oom_kill" also counts kills for want of memory elsewhere on the machine. */
bool cgroups_ran_out(const struct cgroups *groups, uint64_t limit) {
    const struct cgroup *group = groups->memory;
    if (!group)
        return false;
    if (group->home.version == 2)
        return read_number(group, "memory.events", "\noom_kill ") > 0 &&
               read_number(group, "memory.events", "\noom ") > 0;
    limit -= limit % (uint64_t)getpagesize(); /* as the kernel does */
    return read_number(group, "memory.oom_control", "\noom_kill ") > 0 &&
           most(read_number(group, "memory.max_usage_in_bytes", ""),
                read_number(group, "memory.memsw.max_usage_in_bytes", "")) >= limit / 10 * 9;
}

uint64_t cgroups_memory_in_use(const struct cgroups *groups) {
    AUTO_BUF struct buf text = {0};
    (void)read_kernel_file(groups->memory->dir, "memory.stat", &text);
    return number_after(buf_str(&text), groups->memory->home.version == 2 ? "anon " : "\nrss ") +
           number_after(buf_str(&text), "\nshmem ");
}

uint64_t cgroups_times_throttled(const struct cgroups *groups) {
    return groups->cpu ? read_number(groups->cpu, "cpu.stat", "\nnr_throttled ") : 0;
}
