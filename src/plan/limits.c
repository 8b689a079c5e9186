/* The run's limits, and what will enforce each. */
#include <unistd.h>

#include "base/diag.h"
#include "base/notified.h"
#include "plan/steps.h"

static const enum key_id limit_keys[LIMIT_KINDS] = {
    [LIMIT_MEMORY] = KEY_MEMORY, [LIMIT_TIME] = KEY_TIMEOUT, [LIMIT_DISK] = KEY_DISK,
    [LIMIT_PIDS] = KEY_PIDS,     [LIMIT_CPUS] = KEY_CPUS,
};

/* From the core that berm is on, so that runs side by side tend to get different ones. */
static void choose_cores(const cpu_set_t *allowed, int count, cpu_set_t *chosen) {
    int first = sched_getcpu();
    for (int i = 0; i < CPU_SETSIZE && CPU_COUNT(chosen) < count; i++) {
        size_t core = (size_t)(first + i) % CPU_SETSIZE;
        if (CPU_ISSET(core, allowed))
            CPU_SET(core, chosen);
    }
}

/* With --allow-nested the command can mount its own cgroup, and raise a limit that its user owns.
 */
static struct cgroup_home home_for(const struct plan *plan, const char *controller) {
    return plan->nests && !plan->identity.switched ? (struct cgroup_home){0}
                                                   : cgroup_find(controller);
}

static int plan_cpus(struct plan *plan) {
    struct limits *limits = &plan->limits;
    const struct limit *cpus = &limits->of[LIMIT_CPUS];
    limits->cpu_home = home_for(plan, "cpu");
    if (limits->cpu_home.path)
        return 0;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return fail("%s: cannot find out which cores berm may use: %m", cpus->origin);
    bool is_fraction = cpus->max % ONE_CPU && cpus->max < (uint64_t)CPU_COUNT(&allowed) * ONE_CPU;
    if (is_fraction && plan->nests && !plan->identity.switched)
        return fail("%s: a fraction of a core takes a cgroup, which --allow-nested would let the "
                    "command change\ngive a whole number",
                    cpus->origin);
    if (is_fraction)
        return fail("%s: a fraction of a core takes a cgroup, and berm cannot make one here, so "
                    "nothing was run\ngive a whole number, or start berm with: " CGROUP_ADVICE,
                    cpus->origin);
    choose_cores(&allowed, (int)least(cpus->max / ONE_CPU, CPU_SETSIZE), &limits->cores);
    limits->pinned = true;
    return 0;
}

int plan_limits(struct plan *plan) {
    struct limits *limits = &plan->limits;
    for (enum limit_kind kind = LIMIT_MEMORY; kind < LIMIT_KINDS; kind++) {
        const struct setting *setting = policy_setting(plan->policy, limit_keys[kind]);
        const char *value = policy_value(plan->policy, limit_keys[kind]);
        limits->of[kind].origin = setting ? setting->origin : NULL;
        if (value && !keys[limit_keys[kind]].amount(value, &limits->of[kind].max))
            limits->memory_auto = true; /* the only good value that is no amount */
    }
    limits->watcher_joins = !plan->identity.switched;
    plan->reported |= CALLS_ALLOCATE;
    if (limits->of[LIMIT_MEMORY].origin)
        limits->memory_home = home_for(plan, "memory");
    if (plan->nests) /* or it could freeze or kill what shares berm's, such as the terminal */
        limits->fence_home = cgroup_owned_by(plan->identity.uid);
    return limits->of[LIMIT_CPUS].max ? plan_cpus(plan) : 0;
}

static const char *by_cgroup(const struct cgroup_home *home) {
    return str_fmt("by a cgroup (v%d) below %s", home->version, shown(home->path));
}

static const char *describe_memory(const struct plan *plan) {
    const struct limits *limits = &plan->limits;
    const struct limit *memory = &limits->of[LIMIT_MEMORY];
    struct cgroup_home home = memory->origin ? limits->memory_home : home_for(plan, "memory");
    const char *how = home.path ? by_cgroup(&home)
                                : "by berm watching the tree's real use (it cannot make a cgroup)";
    if (limits->memory_auto)
        return str_fmt("%d times the command's usual peak, once it has one; %s", AUTO_FACTOR, how);
    return memory->max ? str_fmt("%s, %s", bytes_text(memory->max).text, how)
                       : str_fmt("none; --memory would be enforced %s", how);
}

static const char *describe_cpus(const struct limits *limits) {
    const struct limit *cpus = &limits->of[LIMIT_CPUS];
    if (!cpus->max)
        return "not throttled";
    return str_fmt("%s, %s", cores_text(cpus->max).text,
                   limits->pinned ? "by an affinity mask that the command cannot change"
                                  : by_cgroup(&limits->cpu_home));
}

strings plan_limits_in_words(const struct plan *plan) {
    const struct limit *of = plan->limits.of;
    const char *words[LIMIT_KINDS] = {
        [LIMIT_MEMORY] = describe_memory(plan),
        [LIMIT_TIME] =
            of[LIMIT_TIME].max
                ? str_fmt("%s of wall time, then SIGTERM, and SIGKILL %s later",
                          duration_text(of[LIMIT_TIME].max).text, duration_text(GRACE_MS).text)
                : "none",
        [LIMIT_DISK] = of[LIMIT_DISK].max
                           ? str_fmt("%s of new files, or less if a disk is about to fill",
                                     bytes_text(of[LIMIT_DISK].max).text)
                           : "none, but the run is stopped before it fills a disk",
        [LIMIT_PIDS] = str_fmt("%llu processes and threads, by RLIMIT_NPROC",
                               (unsigned long long)of[LIMIT_PIDS].max),
        [LIMIT_CPUS] = describe_cpus(&plan->limits),
    };
    strings lines = {0};
    for (enum limit_kind kind = LIMIT_MEMORY; kind < LIMIT_KINDS; kind++) {
        const char *origin = of[kind].origin;
        VEC_PUSH(&lines, str_fmt("%-10s %s%s", keys[limit_keys[kind]].name, words[kind],
                                 origin && *origin != '-' ? str_fmt(" (from %s)", origin) : ""));
    }
    return lines;
}
