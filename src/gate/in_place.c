#include "gate/in_place.h"

#include <unistd.h>

#include "base/fs.h"
#include "changes/fields.h"
#include "gate/git/touched.h"

struct gate *gate_survey(const struct gate_job *job, const strings *homes) {
    struct gate *gate = gate_open(job);
    VEC_EACH (home, homes)
        discover_home(gate, *home);
    discover_guards(gate);
    size_t count = 0;
    VEC_EACH (guard, &gate->guards) {
        /* With core.hooksPath = ".", the whole tree would be one trigger. */
        if (guard->kind == GUARD_ALL && str_eq(guard->path, guard->home))
            guard->kind = GUARD_PROGRAMS;
        /* What only CI runs gets there in a commit, which nothing here can stop. */
        if (guard->family != FAMILY_CI || guard->kind == GUARD_ALL)
            gate->guards.at[count++] = *guard;
    }
    while (gate->guards.count > count)
        gate->guards.at[--gate->guards.count] = (struct guard){0};
    guards_apply(gate); /* sorts them */
    return gate;
}

bool gate_survey_is_whole(const struct gate *survey) {
    return survey->budget > 0;
}

void gate_survey_write(const struct gate *survey, struct buf *out) {
    VEC_EACH (guard, &survey->guards) {
        add_text(out, guard->path);
        add_text(out, guard->why);
        add_text(out, guard->home);
        add_number(out, guard->kind);
        add_number(out, guard->family);
    }
}

struct gate *gate_survey_read(const struct gate_job *job, struct reader *fields) {
    struct gate *gate = gate_open(job);
    while (fields->left > 0 && !fields->failed) {
        struct guard guard = {.path = take_text(fields)};
        guard.why = take_text(fields);
        guard.home = take_text(fields);
        guard.kind = (enum guard_kind)take_number(fields);
        guard.family = (enum trigger_family)take_number(fields);
        VEC_PUSH(&gate->guards, guard);
    }
    return gate;
}

/* What a task builds and then starts is no script. */
static bool is_built(const struct guard *guard, const char *path) {
    if (guard->kind != GUARD_EXECUTABLE || guard->family != FAMILY_EDITOR)
        return false;
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_RDONLY, 0);
    char magic[4];
    return fd >= 0 && pread(fd, magic, 4, 0) == 4 && memcmp(magic, "\177ELF", 4) == 0;
}

const char *gate_leads_to(const struct gate *survey, const char *path, mode_t mode) {
    const struct guard *guard = guard_on(survey, path, mode);
    return guard && !is_built(guard, path) ? guard->why : NULL;
}

void gate_each_guarded(const struct gate *survey,
                       void (*each)(void *context, const char *path, const char *why),
                       void *context) {
    VEC_EACH (guard, &survey->guards) {
        mode_t mode = guard->kind == GUARD_PROGRAMS ? 0 : gate_mode(survey, BEFORE, guard->path);
        if (mode && gate_leads_to(survey, guard->path, mode))
            each(context, guard->path, guard->why);
    }
}

static struct finding finding_on(const struct gate *gate, const char *path) {
    VEC_EACH (hold, &gate->job.verdict->holds)
        if (!hold->is_git_state && str_eq(hold->path, path))
            return (struct finding){hold->why, false};
    if (gate->suspects.count > 0)
        return (struct finding){gate->suspects.at->why, gate->suspects.at->home != NULL};
    /* Such as a stopped rebase that has a command to run. */
    if (gate->inside && gate->inside->held_why && gate->inside->held_kind == HOLD_TRIGGER)
        return (struct finding){gate->inside->held_why, false};
    return (struct finding){gate->job.verdict->everything, false};
}

struct finding gate_judge_in_place(const struct gate *survey, const struct in_place *entry) {
    const struct set_root *root = set_root_of(survey->job.set, entry->path);
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, path_parent(entry->path), O_PATH | O_DIRECTORY, 0);
    struct change top = {.root = root, .path = root->path, .name = "."};
    top.old.info.st_mode = top.new.info.st_mode = S_IFDIR;
    struct change folder = top;
    folder.parent = &top;
    struct change change = {.root = root,
                            .path = entry->path,
                            .relative = path_below(entry->path, root->path),
                            .name = path_name(entry->path),
                            .old.dir = entry->earlier,
                            .new.dir = entry->copy < 0 ? dir : entry->copy,
                            .old_folder = -1,
                            .new_folder = -1,
                            .parent = &folder};
    if (fstatat(change.new.dir, change.name, &change.new.info, AT_SYMLINK_NOFOLLOW) < 0 ||
        is_folder(&change.new))
        return (struct finding){0};
    if (entry->earlier >= 0)
        (void)fstatat(entry->earlier, change.name, &change.old.info, AT_SYMLINK_NOFOLLOW);

    struct verdict verdict = {0};
    struct gate_job job = survey->job;
    job.verdict = &verdict;
    struct gate *gate = gate_open(&job);
    struct repo outer = {.path = root->path, .unit = ""};
    struct repo repo = {.path = entry->git_dir,
                        .outer = entry->is_nested ? &outer : NULL,
                        .hash_size = GIT_SHA1_SIZE,
                        .is_hidden = entry->is_hidden,
                        .unit = entry->git_dir};
    gate->inside = entry->git_dir ? &repo : NULL;
    gate->in_new_folder = !entry->in_old_folder;
    gate_see(gate, &change);
    const char *why = gate_leads_to(survey, change.path, change.new.info.st_mode);
    if (why)
        gate_suspect(gate, &change, (struct suspect){.why = why, .home = root->path});
    struct finding finding = finding_on(gate, change.path);
    gate->inside = NULL;
    buf_free(&gate->approved);
    ids_free(&repo.named);
    ids_free(&repo.loose);
    return finding;
}

static int show_to_gate(void *gate, struct change *change) {
    gate_see(gate, change);
    if (change->unexplored)
        verdict_hold(((struct gate *)gate)->job.verdict, change->path, HOLD_UNCHECKED,
                     "berm cannot look into it: it is too deep, or not yours");
    return WALK_ON;
}

int gate_judge_apart(const struct gate_job *job, const struct gate *survey,
                     const struct old_commits *commits) {
    struct gate *gate = gate_open(job);
    int error = set_walk(job->set, &(struct walker){.visit = show_to_gate, .context = gate});
    if (gate->saw_change) {
        /* The trigger that leads to an overlay's folder may lie anywhere. */
        VEC_EACH (guard, &survey->guards)
            VEC_PUSH(&gate->guards, *guard);
        discover_guards(gate);
        guards_apply(gate);
    }
    struct claim *claims = keep_alloc(gate->suspects.count * sizeof(*claims));
    size_t count = 0;
    VEC_EACH (suspect, &gate->suspects) {
        if (verdict_at(job->verdict, suspect->path))
            suspect->excused = true; /* from a second hold */
        else if (suspect->home)
            claims[count++].path = suspect->path;
    }
    gate_vouch(job, commits, claims, count);
    const struct claim *claim = claims;
    VEC_EACH (suspect, &gate->suspects)
        if (!suspect->excused && !(suspect->home && claim++->vouched))
            verdict_hold(job->verdict, suspect->path, HOLD_TRIGGER, suspect->why);
    buf_free(&gate->approved);
    return error;
}
