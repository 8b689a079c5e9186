/* Paths that are triggers only because another trigger, or PATH, leads to them. They are known only
 * once the walk is over, so a second walk visits just the folders on the way to them. */
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/fs.h"
#include "gate/parts.h"

struct adding {
    struct gate *gate;
    struct guard guard;
};

static void add(struct gate *gate, struct guard guard, const char *path) {
    const struct guard *last = gate->guards.count ? &gate->guards.at[gate->guards.count - 1] : NULL;
    if (!set_root_of(gate->job.set, path) ||
        (last && last->kind == guard.kind && last->why == guard.why && str_eq(last->path, path)) ||
        !gate_afford(gate, strlen(path) + (4 * sizeof(guard))))
        return;
    guard.path = str_dup(path);
    VEC_PUSH(&gate->guards, guard);
}

static void add_waypoint(void *context, const char *path) {
    struct adding *adding = context;
    struct guard guard = adding->guard;
    guard.kind = GUARD_WAYPOINT;
    if (adding->guard.kind != GUARD_EXECUTABLE)
        add(adding->gate, guard, path);
}

/* Hooks may well run these, but holding them would hold every install. */
static bool is_installed(const char *path) {
    return is_in_package(path) || strstr(path, "/.venv/") || strstr(path, "/venv/") ||
           str_ends(path, "/bin/activate");
}

void guard_add(struct gate *gate, const char *folder, struct guard guard) {
    bool is_script = guard.kind == GUARD_SCRIPT || guard.kind == GUARD_EXECUTABLE;
    AUTO_BUF struct buf spelled = {0};
    buf_printf(&spelled, "/%s", guard.path);
    if (is_script && is_installed(spelled.data))
        return;
    struct adding adding = {gate, guard};
    for (enum side side = BEFORE; side <= (guard.kind == GUARD_EXECUTABLE ? BEFORE : AFTER);
         side++) {
        AUTO_ROUTE struct route route = {.pass = add_waypoint, .context = &adding};
        if (route_find(gate, side, folder, guard.path, &route))
            add(gate, guard, route.end.data);
    }
}

static int by_path(const void *a, const void *b) {
    const struct guard *one = a;
    const struct guard *other = b;
    /* What CI alone runs is held the least, so it comes last. */
    return strcasecmp(one->path, other->path)
               ?: (one->family == FAMILY_CI) - (other->family == FAMILY_CI);
}

/* The first guard whose path starts with `prefix`, or NULL. */
static const struct guard *first_with(const struct gate *gate, const char *prefix) {
    size_t low = 0;
    for (size_t high = gate->guards.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcasecmp(gate->guards.at[middle].path, prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct guard *found = low < gate->guards.count ? &gate->guards.at[low] : NULL;
    return found && found->path && strncasecmp(found->path, prefix, strlen(prefix)) == 0 ? found
                                                                                         : NULL;
}

/* `depth` is how far below the guard's path the entry is. */
static bool covers(const struct guard *guard, unsigned depth, mode_t mode) {
    bool may_run = S_ISLNK(mode) || (S_ISREG(mode) && (mode & (S_IXUSR | S_IXGRP | S_IXOTH)));
    switch (guard->kind) {
    case GUARD_ALL:
        return true;
    case GUARD_SCRIPT:
        return depth == 0 && !S_ISDIR(mode);
    case GUARD_EXECUTABLE:
        return depth == 0 && may_run;
    case GUARD_PROGRAMS:
        return depth == 1 ? may_run : depth == 0 && S_ISLNK(mode);
    default:
        return depth == 0 && S_ISLNK(mode);
    }
}

static const struct guard *first_below(const struct gate *gate, const char *path, bool surely) {
    AUTO_BUF struct buf prefix = {0};
    buf_printf(&prefix, "%s/", path);
    for (const struct guard *guard = first_with(gate, prefix.data);
         guard && guard->path && strncasecmp(guard->path, prefix.data, prefix.size) == 0; guard++) {
        if (!surely || guard->kind != GUARD_EXECUTABLE)
            return guard;
        AUTO_ROUTE struct route route = {0};
        if (route_find(gate, AFTER, "/", guard->path, &route) &&
            covers(guard, 0, route.info.st_mode))
            return guard;
    }
    return NULL;
}

const struct guard *guard_on(const struct gate *gate, const char *path, mode_t mode) {
    if (gate->guards.count == 0)
        return NULL;
    AUTO_FREE char *above = xstrdup(path);
    unsigned depth = 0;
    for (char *end = above + strlen(above); end && end > above;
         end = strrchr(above, '/'), depth++) {
        *end = '\0';
        for (const struct guard *guard = first_with(gate, above);
             guard && guard->path && strcasecmp(guard->path, above) == 0; guard++)
            if (covers(guard, depth, mode))
                return guard;
    }
    return S_ISLNK(mode) ? first_below(gate, path, true) : NULL;
}

/* What a task or a CI job builds and then starts is no script. */
static bool is_built(const struct guard *guard, const struct change *change) {
    if (guard->kind != GUARD_EXECUTABLE ||
        (guard->family != FAMILY_EDITOR && guard->family != FAMILY_CI))
        return false;
    const struct version *version = is_there(&change->old) ? &change->old : &change->new;
    AUTO_CLOSE int fd = change_open(change, version);
    char magic[4];
    return fd >= 0 && read(fd, magic, 4) == 4 && memcmp(magic, "\177ELF", 4) == 0;
}

/* A script may be deleted with the folder whose trigger names it. */
static bool goes_with_trigger(const struct gate *gate, const struct guard *guard,
                              const struct change *change) {
    return path_within(change->path, guard->home)
               ? goes_with_folder(change, strlen(guard->home))
               : !is_there(&change->new) && !gate_mode(gate, AFTER, guard->home);
}

static int visit(void *context, struct change *change) {
    struct gate *gate = context;
    mode_t old = change->old.info.st_mode;
    mode_t new = change->new.info.st_mode;
    const struct guard *guard = new ? guard_on(gate, change->path, new) : NULL;
    if (!guard && old) {
        guard = guard_on(gate, change->path, old);
        guard = guard && guard->kind == GUARD_PROGRAMS ? NULL : guard; /* one program less */
    }
    if (guard && change->parent && change_is_real(change) && !is_built(guard, change) &&
        !goes_with_trigger(gate, guard, change))
        gate_suspect(gate, change,
                     (struct suspect){.why = guard->why,
                                      .home = guard->home,
                                      .only_if_tracked =
                                          guard->family == FAMILY_CI && guard->kind != GUARD_ALL});
    bool leads_on = guard || first_with(gate, change->path);
    return leads_on ? WALK_ON : WALK_SKIP;
}

void guards_apply(struct gate *gate) {
    if (gate->guards.count == 0)
        return;
    qsort(gate->guards.at, gate->guards.count, sizeof(struct guard), by_path);
    if (set_walk(gate->job.set, &(struct walker){.visit = visit, .context = gate}) < 0)
        gate->job.verdict->everything = "they could not be checked for triggers";
}
