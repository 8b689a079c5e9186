#include "landing/review.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "changes/git_state.h"
#include "changes/layer.h"
#include "gate/gate.h"
#include "git/index_file.h"
#include "landing/meanwhile.h"
#include "landing/progress.h"
#include "landing/stand_ins.h"
#include "stdio/mask.h"

enum {
    INDEX_MAX = 512 << 20,
    SIZES_MAX = 50000,
    TICK_NS = 10000000, /* a file's times lag the clock by up to this */
};

/* The counts at the time that a folder was entered. */
struct level {
    size_t changes, sizes;
};

struct pass {
    VEC(struct level) levels;
    struct review *review;
    struct gate *gate; /* or NULL */
    struct tally tally;
    struct meanwhile meanwhile;
    int64_t began;
};

bool tally_visit(struct tally *tally, const struct change *change) {
    bool has_entries = is_folder(&change->old) || is_folder(&change->new);
    bool both = is_there(&change->old) && is_there(&change->new);
    bool counts = !has_entries || (both && change_is_real(change));
    tally->bare = !counts;
    tally->count += counts;
    return counts;
}

bool tally_leave(struct tally *tally, const struct change *change) {
    bool counts = tally->bare && change_is_real(change);
    tally->bare = false;
    tally->count += counts;
    return counts;
}

const char *index_digest(int fd) {
    AUTO_BUF struct buf bytes = {0};
    AUTO_BUF struct buf hex = {0};
    struct git_id digest = {0};
    if (fd < 0 || read_all(fd, INDEX_MAX, &bytes) < 0 ||
        !git_index_digest(buf_str(&bytes), bytes.size, &digest))
        return "";
    for (size_t i = 0; i < sizeof(digest); i++)
        buf_printf(&hex, "%02x", ((const unsigned char *)&digest)[i]);
    return buf_keep(&hex);
}

/* `git status` rewrites the index, on either side, and changes nothing by that. */
static bool is_index_as_it_was(const struct change_set *set, const struct change *change,
                               const struct version *version) {
    if (!*set->index_was || !str_eq(change->path, set->index_path))
        return false;
    AUTO_CLOSE int fd = change_open(change, version);
    return str_eq(index_digest(fd), set->index_was);
}

static bool is_newer(const struct change_set *set, const struct stat *info) {
    int64_t changed = nanoseconds(info->st_ctim);
    return changed > set->since &&
           (changed > set->restored || nanoseconds(info->st_mtim) > set->since);
}

static bool was_conflict(const struct change_set *set, const char *path) {
    return set->conflicts.count > 0 &&
           bsearch(&path, set->conflicts.at, set->conflicts.count, sizeof(path), strings_order);
}

/* An edited copy of a file that is gone. A renamed file looks alike, but keeps its mtime. */
static bool was_deleted_meanwhile(const struct change_set *set, const struct change *change,
                                  unsigned marks) {
    const struct change *above = change->parent;
    if (!(marks & MARK_COPIED) || nanoseconds(change->new.info.st_mtim) <= set->since ||
        change->new.info.st_nlink > 1 || above->replaces || git_dir_length(change) > 0)
        return false;
    for (; !is_there(&above->old); above = above->parent)
        if (!(above->marks & MARK_COPIED))
            return false;
    return nanoseconds(above->old.info.st_mtim) > set->since;
}

static void hold_conflict(struct review *review, const struct change *change, const char *why) {
    verdict_hold(&review->found, change->path, HOLD_CONFLICT, why);
    if (git_part_of(change) != GIT_STATE)
        return;
    AUTO_FREE char *git_dir = xstrdup(change->path);
    git_dir[git_dir_length(change)] = '\0';
    verdict_hold_git_state(&review->found, git_dir, HOLD_CONFLICT, "they land together");
}

static void check_conflict(struct pass *pass, const struct change *change, unsigned marks) {
    struct review *review = pass->review;
    const struct change_set *set = review->set;
    bool known = has_arrived(&pass->meanwhile, change) || was_conflict(set, change->path);
    if (!is_there(&change->old)) {
        if (known || was_edit(&pass->meanwhile, change) ||
            was_deleted_meanwhile(set, change, marks))
            hold_conflict(review, change, "deleted on the host meanwhile");
        return;
    }
    if (is_folder(&change->old) || (!known && !is_newer(set, &change->old.info)))
        return;
    bool agree = change->old.info.st_mode == change->new.info.st_mode &&
                 !change->stand_in &&change_keeps_content(change);
    if (!agree && !is_index_as_it_was(set, change, &change->old))
        hold_conflict(review, change, "changed on the host meanwhile");
}

static bool is_no_change(const struct change_set *set, const struct change *change,
                         unsigned marks) {
    const struct stat *old = &change->old.info;
    const struct stat *new = &change->new.info;
    if (!is_there(&change->new) || is_folder(&change->old))
        return false;
    /* The git that made it has ended, and on the host it would stop every other. */
    if (!is_there(&change->old))
        return git_dir_length(change) > 0 && str_ends(change->name, ".lock") &&
               git_part_of(change) != GIT_OBJECTS;
    if (change->parent->replaces)
        return false; /* here, no entry means a deletion */
    if (change->stand_in)
        return change_keeps_content(change);
    if (git_part_of(change) == GIT_OBJECTS)
        return change_keeps_content(change);
    /* Opening a file to write copies it, whether or not anything is then written. */
    return is_index_as_it_was(set, change, &change->new) ||
           (old->st_mode == new->st_mode &&new->st_nlink == 1 && !(marks & HAS_ATTRIBUTES) &&
            old->st_mtim.tv_sec == new->st_mtim.tv_sec &&
            old->st_mtim.tv_nsec == new->st_mtim.tv_nsec &&change_keeps_content(change));
}

/* The overlay marks only copies of the host's files, and the folders that hold one. */
static unsigned unmark_file(const struct change *change) {
    const struct change *folder = change->parent;
    bool merged = is_folder(&folder->old) && !folder->replaces;
    if (!S_ISREG(change->new.info.st_mode) || (!merged && !(folder->marks & MARK_IMPURE)))
        return 0;
    AUTO_CLOSE int fd = change_open(change, &change->new);
    unsigned marks = fd < 0 ? 0 : layer_marks(fd);
    if (marks & ~HAS_ATTRIBUTES)
        (void)layer_unmark(fd, 0);
    return marks;
}

static void tidy_folder(const struct pass *pass, struct change *change) {
    struct review *review = pass->review;
    const struct change_set *set = review->set;
    const struct stat *old = &change->old.info;
    bool both = is_folder(&change->old);
    bool inherits = change->parent && change->parent->replaces;
    unsigned spared = !both || inherits ? 0 : change->replaces ? MARK_OPAQUE : MARK_SAME_MODE;
    if (change->marks & ~(spared | HAS_ATTRIBUTES))
        (void)layer_unmark(change->new_folder, spared);
    if (spared != MARK_SAME_MODE) {
        review->touches = true;
        change->marks &= ~MARK_SAME_MODE;
        return;
    }
    review->touches |= nanoseconds(old->st_mtim) != nanoseconds(change->new.info.st_mtim) &&
                       git_dir_length(change) == 0;
    /* New entries move both times together, and chmod the ctime alone. So does a landing, which is
     * why this is asked only of fresh changes. */
    bool users_chmod =
        pass->gate && is_newer(set, old) &&
        (nanoseconds(old->st_ctim) != nanoseconds(old->st_mtim) ||
         /* An entry made later, or in the same tick, hides a chmod: the tighter mode then wins. */
         (change->new.info.st_mode & ~old->st_mode &ACCESSPERMS));
    if (!(change->marks & MARK_SAME_MODE) &&
        (old->st_mode == change->new.info.st_mode || users_chmod) &&
        layer_mark(change->new_folder, MARK_SAME_MODE) == 0)
        change->marks |= MARK_SAME_MODE;
}

static void check_stand_in(struct review *review, const struct change *change) {
    AUTO_BUF struct buf merged = {0};
    enum merge merge = stand_in_merge(change, &merged);
    if (merge == MERGE_REFUSED)
        verdict_hold(&review->found, change->path, HOLD_STAND_IN,
                     change->stand_in->size ? "the command saw it without its secrets"
                                            : "it was hidden from the command");
    else if (merge == MERGE_DROPS_SECRET)
        verdict_hold(&review->judged, change->path, HOLD_UNCHECKED,
                     "the edit would remove a token that the command did not see");
}

static int visit(void *context, struct change *change) {
    struct pass *pass = context;
    struct review *review = pass->review;
    unsigned marks = 0;
    progress_step();
    if (is_folder(&change->new)) {
        tidy_folder(pass, change);
    } else if (is_no_change(review->set, change, marks = unmark_file(change)) &&
               unlinkat(change->new.dir, change->name, 0) == 0) {
        change->parent->touched = true;
        return WALK_ON;
    }
    if (change->unexplored)
        verdict_hold(&review->judged, change->path, HOLD_UNCHECKED,
                     "berm cannot look into it: it is too deep, or not yours");
    if (change->stand_in)
        check_stand_in(review, change);
    check_conflict(pass, change, marks);
    if (S_ISREG(change->old.info.st_mode))
        review->displaced += (uint64_t)change->old.info.st_blocks * 512;
    if (is_folder(&change->old) || is_folder(&change->new))
        VEC_PUSH(&pass->levels, {pass->tally.count, review->sizes.count});
    tally_visit(&pass->tally, change);
    if (pass->gate)
        gate_see(pass->gate, change);
    return WALK_ON;
}

static struct folder_size size_key(const struct change *change) {
    const struct stat *folder = is_folder(&change->new) ? &change->new.info : &change->old.info;
    return (struct folder_size){folder->st_dev, folder->st_ino, 0};
}

static int by_inode(const void *a, const void *b) {
    const struct folder_size *one = a;
    const struct folder_size *other = b;
    return (one->inode > other->inode) - (one->inode < other->inode)
               ?: (one->device > other->device) - (one->device < other->device);
}

size_t changes_in(const struct review *review, const struct change *change) {
    struct folder_size key = size_key(change);
    const struct folder_size *found =
        review->sizes.count > 0 && (is_folder(&change->old) || is_folder(&change->new))
            ? bsearch(&key, review->sizes.at, review->sizes.count, sizeof(key), by_inode)
            : NULL;
    return found ? found->changes : 1;
}

static int leave(void *context, struct change *change) {
    struct pass *pass = context;
    struct review *review = pass->review;
    struct level level = pass->levels.at[--pass->levels.count];
    tally_leave(&pass->tally, change);
    struct folder_size size = size_key(change);
    size.changes = pass->tally.count - level.changes;
    if (size.changes < 2 || (is_folder(&change->old) && !change->replaces))
        return 0;
    if (review->sizes.count == SIZES_MAX) /* the outer folder is the likelier to land whole */
        review->sizes.count = level.sizes;
    if (review->sizes.count < SIZES_MAX)
        VEC_PUSH(&review->sizes, size);
    return 0;
}

/* The gate can take minutes, and the user works on. */
static int visit_again(void *context, struct change *change) {
    struct pass *pass = context;
    if (is_folder(&change->old))
        return WALK_ON;
    if (is_there(&change->old) && nanoseconds(change->old.info.st_ctim) > pass->began - TICK_NS)
        check_conflict(pass, change, 0);
    return WALK_SKIP;
}

/* The marks that showed some of them are gone now. */
static bool remember_conflicts(struct review *review) {
    strings conflicts = {0};
    VEC_EACH (hold, &review->found.holds)
        if (hold->kind == HOLD_CONFLICT && !hold->is_git_state)
            VEC_PUSH(&conflicts, hold->path);
    if (conflicts.at)
        qsort(conflicts.at, conflicts.count, sizeof(*conflicts.at), strings_order);
    bool any = conflicts.count + review->set->conflicts.count > 0;
    review->set->conflicts = conflicts;
    return any;
}

static void mark_secret_names(struct review *review) {
    struct mask mask = {0};
    VEC_EACH (secret, &review->secrets)
        mask_add(&mask, *secret);
    VEC_EACH (hold, &review->judged.holds) {
        AUTO_BUF struct buf masked = {0};
        mask_text(&mask, hold->path, strlen(hold->path), &masked);
        hold->name_is_secret |= !str_eq(buf_str(&masked), hold->path);
    }
}

int set_review(struct review *review) {
    struct change_set *set = review->set;
    unsigned mark = shortage_mark();
    struct pass pass = {.review = review, .began = wall_clock()};
    meanwhile_open(&pass.meanwhile, review->places, set);
    bool judged = set_leads_back(set) || verdict_load(&review->judged, set) == 0;
    if (shortage_since(mark))
        return shortage_since(mark);
    if (review->judge) { /* only what a secret was cannot be found again */
        struct verdict stored = review->judged;
        review->judged = (struct verdict){0};
        VEC_EACH (hold, &stored.holds)
            if (hold->kind == HOLD_SECRET && !review->all_secrets)
                VEC_PUSH(&review->judged.holds, *hold);
    }
    if (review->judge || !judged)
        pass.gate = gate_open(&(struct gate_job){review->places, set, review->secrets,
                                                 review->strict, &review->judged});
    progress_begin("checking changes", 0);
    int error = set_walk(set, &(struct walker){visit, leave, &pass});
    progress_end();
    if (pass.gate)
        gate_close(pass.gate);
    if (error == 0 && pass.gate) /* the gate took what it could not open for missing */
        error = shortage_since(mark) ?: set_walk(set, &(struct walker){visit_again, NULL, &pass});
    mark_secret_names(review);
    review->changes = pass.tally.count;
    if (review->sizes.at)
        qsort(review->sizes.at, review->sizes.count, sizeof(*review->sizes.at), by_inode);
    if (error == 0 && remember_conflicts(review))
        (void)set_write(set);
    if (error == 0 && pass.gate && review->changes > 0)
        error = verdict_store(&review->judged, set);
    return error;
}
