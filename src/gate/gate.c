#include "gate/gate.h"
#include "gate/env_files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/fs.h"
#include "gate/git/touched.h"
#include "gate/parts.h"
#include "git/staged.h"
#include "state/state.h"

enum {
    BUDGET = 128 << 20,
    SUSPECTS_MAX = 20000,
};

struct gate *gate_open(const struct gate_job *job) {
    struct gate *gate = keep_alloc(sizeof(*gate));
    gate->job = *job;
    gate->budget = BUDGET;
    secrets_prepare(gate);
    return gate;
}

bool gate_afford(struct gate *gate, size_t size) {
    if (size < gate->budget) {
        gate->budget -= size;
        return true;
    }
    gate->budget = 0;
    gate->job.verdict->everything = "there are too many triggers and repositories to check";
    return false;
}

mode_t gate_mode(const struct gate *gate, enum side side, const char *path) {
    struct stat info;
    AUTO_CLOSE int found = tree_find(gate->job.set, side, path, &info);
    return found < 0 ? 0 : info.st_mode;
}

int gate_read(struct gate *gate, enum side side, const char *path, size_t limit, struct buf *out) {
    struct stat info;
    AUTO_CLOSE int found = tree_find(gate->job.set, side, path, &info);
    if (found < 0 || !S_ISREG(info.st_mode))
        return found == -ENOTDIR ? -ENOENT : found < 0 ? found : -EBADFD;
    if ((size_t)info.st_size > limit || !gate_afford(gate, (size_t)info.st_size + strlen(path)))
        return -EFBIG;
    /* A live command's lease on the file would hold up a plain open. */
    AUTO_CLOSE int file = open_path(fd_path(found).text, O_RDONLY | O_NONBLOCK);
    return file < 0 ? file : read_all(file, limit, out);
}

uint32_t git_mode_of(mode_t mode) {
    return S_ISLNK(mode) ? GIT_MODE_LINK : !S_ISREG(mode) ? 0 : mode & S_IXUSR ? 0100755 : 0100644;
}

bool goes_with_folder(const struct change *change, size_t length) {
    size_t own = strlen(change->path);
    for (; change->parent && own > length; change = change->parent)
        own -= strlen(change->name) + 1;
    return !is_there(&change->new);
}

/* These bits turn a trigger on or off, or let others rewrite it. */
static bool keeps_meaning(const struct change *change) {
    mode_t old = change->old.info.st_mode;
    mode_t new = change->new.info.st_mode;
    if (S_ISDIR(old | new) && (!old || !new))
        return true; /* each of its entries is judged */
    if (((old ^ new) & (S_IFMT | S_IRUSR | S_IXUSR)) || (~old & new &S_IWOTH))
        return false;
    return S_ISDIR(new) || change_keeps_content(change);
}

bool has_second_name(const struct change *change) {
    const struct stat *new = &change->new.info;
    return S_ISREG(new->st_mode) && new->st_nlink > 1 && !same_file(&change->old.info, new);
}

void gate_suspect(struct gate *gate, const struct change *change, struct suspect suspect) {
    if (has_second_name(change)) {
        suspect.why = str_fmt("%s, and it has a hard link", suspect.why);
        suspect.home = suspect.only_if_tracked ? suspect.home : NULL;
    } else if (keeps_meaning(change) || change_is_approved(gate, change)) {
        return;
    } else if (suspect.home && !suspect.only_if_tracked && change_was_withheld(gate, change)) {
        suspect.home = NULL;
    }
    if (gate->suspects.count == SUSPECTS_MAX) {
        gate->job.verdict->everything = "too many of them are triggers to list them all";
    } else if (gate_afford(gate, 2 * strlen(change->path))) {
        suspect.path = str_dup(change->path);
        suspect.home = suspect.home ? str_dup(suspect.home) : NULL;
        VEC_PUSH(&gate->suspects, suspect);
    }
}

static void note(struct gate *gate, const struct change *change, const struct trigger *trigger) {
    if (is_folder(&change->new) || keeps_meaning(change) || gate->job.verdict->everything ||
        !gate_afford(gate, strlen(change->path)))
        return;
    AUTO_BUF struct buf content = {0};
    bool known =
        is_there(&change->new) &&
        change->new.info.st_size <=
                TRIGGER_SIZE_MAX &&change_read(change, &change->new, TRIGGER_SIZE_MAX, &content) ==
            0;
    verdict_note(gate->job.verdict,
                 (struct noted_trigger){
                     change->path, change_verb(change), trigger->runs,
                     known ? digest_of(buf_str(&content), content.size) : "",
                     is_there(&change->new) && (trigger->traits & TRIGGER_UNASKED), false});
}

/* A workspace that is no repository yet may well become one. */
bool ci_reads(const struct gate *gate, const char *home) {
    AUTO_BUF struct buf dot_git = {0};
    buf_printf(&dot_git, "%s/.git", home);
    return str_eq(home, gate->job.set->workspace) || gate_mode(gate, BEFORE, dot_git.data);
}

static void see_name(struct gate *gate, const struct change *change) {
    struct trigger_match match = trigger_find(change->relative);
    bool is_link = S_ISLNK(change->old.info.st_mode) || S_ISLNK(change->new.info.st_mode);
    if (is_link && !trigger_is_automatic(match.trigger)) {
        struct trigger_match below = trigger_below(change->relative);
        match = below.trigger ? below : match;
    }
    const struct trigger *trigger = match.trigger;
    gate->saw_code = gate->saw_code || is_in_package(change->relative);
    if (!trigger || match.in_package)
        return;
    AUTO_BUF struct buf home = {0};
    buf_add(&home, change->path, (size_t)(change->relative - change->path) + match.start - 1);
    if (goes_with_folder(change, home.size) ||
        (trigger->family == FAMILY_CI && !ci_reads(gate, buf_str(&home))))
        return;
    if (trigger->family == FAMILY_GIT && (trigger->traits & TRIGGER_ITSELF)) {
        see_dot_git(gate, change, trigger);
    } else if (trigger->family == FAMILY_GIT && gate->inside) {
        return; /* judged by its own git folder */
    } else if (trigger_is_automatic(trigger) || gate->job.strict) {
        /* An older berm.yaml may be a looser one. */
        bool restorable = trigger->family != FAMILY_BERM;
        gate_suspect(gate, change,
                     (struct suspect){.why = trigger->runs, .home = restorable ? home.data : NULL});
        discover_home(gate, buf_str(&home));
    }
    if (!trigger_is_automatic(trigger)) {
        gate->saw_code = true;
        note(gate, change, trigger);
    }
}

static void see_link(struct gate *gate, const struct change *change) {
    AUTO_BUF struct buf target = {0};
    AUTO_BUF struct buf folder = {0};
    buf_add(&folder, change->path, strlen(change->path) - strlen(change->name) - 1);
    const char *why = change_read(change, &change->new, PATH_MAX, &target) < 0
                          ? "a link that berm cannot read"
                          : link_danger(gate, buf_str(&folder), buf_str(&target));
    if (why)
        gate_suspect(gate, change, (struct suspect){.why = why, .home = folder.data});
}

static void see_kind(struct gate *gate, const struct change *change) {
    mode_t mode = change->new.info.st_mode;
    if (S_ISLNK(mode))
        see_link(gate, change);
    else if (S_ISCHR(mode) || S_ISBLK(mode))
        verdict_hold(gate->job.verdict, change->path, HOLD_TRIGGER, "a device node");
    else if (S_ISREG(mode) && (mode & (S_ISUID | S_ISGID)) &&
             (mode != change->old.info.st_mode || !change_keeps_content(change)))
        verdict_hold(gate->job.verdict, change->path, HOLD_TRIGGER,
                     "setuid or setgid: whoever runs it gets your rights");
}

static void see_secrets(struct gate *gate, const struct change *change) {
    int found = change_has_secret(gate, change);
    if (found == 0)
        return;
    enum hold_kind kind = found > 0 ? HOLD_SECRET : HOLD_UNCHECKED;
    if (!hold_with_state(gate, change, kind,
                         found > 0 ? "git's records contain a granted secret"
                                   : "git's records could not be searched for secrets"))
        verdict_hold(gate->job.verdict, change->path, kind,
                     found > 0 ? "contains a granted secret" : "could not be searched for secrets");
}

void gate_see(struct gate *gate, const struct change *change) {
    if (gate->budget == 0)
        return;
    bool is_gits_own = repo_see(gate, change);
    if (!is_gits_own && is_folder(&change->old) && is_folder(&change->new))
        discover_notice(gate, change);
    if (!change_is_real(change) && change->replaces)
        see_secrets(gate, change); /* a folder that was made again lands with its attributes */
    if (!change_is_real(change) || !change->parent)
        return;
    gate->saw_change = true;
    if (!is_gits_own)
        see_name(gate, change);
    const char *steers = env_file_danger(change);
    if (steers) /* git excuses none, since commits are not read for this */
        gate_suspect(gate, change, (struct suspect){.why = steers});
    see_kind(gate, change);
    see_secrets(gate, change);
}

void gate_close(struct gate *gate) {
    if (gate->saw_change) {
        discover_shallow(gate);
        discover_guards(gate);
        guards_apply(gate);
        repos_judge(gate);
    }
    VEC_EACH (suspect, &gate->suspects)
        if (!suspect->excused)
            verdict_hold(gate->job.verdict, suspect->path, HOLD_TRIGGER, suspect->why);
    hold_misled_links(gate);
    hold_husks(gate);
    buf_free(&gate->approved);
}
