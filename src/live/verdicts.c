/* Asks the gate about the entries that wait, and takes those that may not stay. */
#include <errno.h>

#include "base/diag.h"
#include "base/fs.h"
#include "landing/settle.h"
#include "live/parts.h"

enum {
    BATCH = 64,
    UNVOUCHED_MAX = 256, /* each costs a run of git, so a flood gets no more */
    TOLD_MAX = 10
};

static void let_off(struct pending *entry) {
    free_pointer(&entry->why);
    entry->why = NULL;
}

void pending_add(struct warden *warden, const char *path, const char *why) {
    if (warden->pending_count == PENDING_MAX && warden->loop) {
        scanner_sweep_soon(warden);
        return;
    }
    if (warden->pending_count == PENDING_MAX)
        verdicts_give(warden, true);
    if (!warden->pending)
        warden->pending = xalloc(PENDING_MAX * sizeof(*warden->pending));
    struct pending *entry = warden->pending;
    while (entry < warden->pending + warden->pending_count && !str_eq(entry->path, path))
        entry++;
    if (entry == warden->pending + warden->pending_count) {
        *entry = (struct pending){xstrdup(path), NULL, now_ms() + SETTLE_MS};
        warden->pending_count++;
    }
    if (why && !entry->why)
        entry->why = xstrdup(why);
    warden_remind(warden);
}

/* A copy is judged, so that what is remembered is what passed. */
static struct finding judge_config(struct warden *warden, struct in_place entry) {
    bool is_users = false;
    AUTO_CLOSE int earlier = config_earlier(warden, entry.path, &is_users);
    AUTO_CLOSE int copy = config_copy(warden, entry.path);
    entry.earlier = earlier;
    entry.copy = copy;
    struct finding finding = gate_judge_in_place(warden->survey, &entry);
    entry.earlier = -1;
    /* A repository that the run made may get another address. */
    if (finding.why && !is_users && !gate_judge_in_place(warden->survey, &entry).why)
        finding.why = NULL;
    if (!finding.why && copy >= 0)
        config_accept(warden, entry.path);
    return finding;
}

static struct finding judge(struct warden *warden, const char *path) {
    struct site site;
    struct stat info;
    size_t home = 0;
    AUTO_CLOSE int dir = warden_find(warden, path_parent(path), &site);
    if (dir < 0 || fstatat(dir, path_name(path), &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        stamp_fits(&warden->inventory, path, &info))
        return (struct finding){0};
    const struct trigger *trigger = site_trigger(&site, path, &home);
    unsigned traits = trigger && S_ISREG(info.st_mode) ? trigger->traits : 0;
    if ((traits & TRIGGER_POINTER) && info.st_size == 0 && warden->loop)
        return (struct finding){0}; /* git has yet to write it */
    struct in_place entry = {.path = path,
                             .git_dir = site.git ? keep_copy(path, site.git) : NULL,
                             .is_hidden = site.is_hidden,
                             .is_nested = site.is_nested,
                             .in_old_folder = !site.was_empty,
                             .earlier = -1,
                             .copy = -1};
    return traits & TRIGGER_GIT_CONFIG ? judge_config(warden, entry)
                                       : gate_judge_in_place(warden->survey, &entry);
}

/* Only in the last sweep, which meets each of them again. */
static void note_revived(struct warden *warden, const char *path) {
    const char *relative = path_below(path, warden->tree.workspace);
    struct trigger_match match = trigger_find(relative);
    if (!match.trigger)
        match = trigger_below(relative);
    if (match.trigger && warden->revived.count < SHIELDS_MAX)
        strings_add_once(&warden->revived,
                         keep_copy(path, (size_t)(relative - path) + match.start - 1));
}

static void judge_all(struct warden *warden, struct pending *batch, size_t count) {
    struct claim claims[BATCH];
    struct pending *claimants[BATCH];
    size_t claimed = 0;
    const void *mark = keep_mark();
    for (struct pending *entry = batch; entry < batch + count; entry++) {
        struct finding finding = entry->why ? (struct finding){0} : judge(warden, entry->path);
        if (finding.why)
            entry->why = xstrdup(finding.why);
        if (finding.why && finding.restorable && warden->unvouched < UNVOUCHED_MAX) {
            claimants[claimed] = entry;
            claims[claimed++] = (struct claim){entry->path, false};
        }
    }
    gate_vouch(&warden->job, &warden->commits, claims, claimed);
    for (size_t i = 0; i < claimed; i++)
        if (claims[i].vouched)
            let_off(claimants[i]);
        else
            warden->unvouched++;
    keep_release(mark);
    for (size_t i = 0; i < claimed && !warden->loop; i++)
        if (claims[i].vouched)
            note_revived(warden, claims[i].path);
}

static void tell(struct warden *warden, const struct pending *entry) {
    if (warden->loop && warden->told++ < TOLD_MAX)
        notice("moved %s to review: %s\nif it is yours, or you want it, on the host: berm apply %s",
               shown_in(&warden->tree, entry->path), entry->why, warden->set_id);
}

/* Now, since the user may discard them before the run ends. */
static void withhold(struct warden *warden, const struct pending *batch, size_t count) {
    AUTO_BUF struct buf refused = {0};
    for (const struct pending *entry = batch; entry < batch + count; entry++) {
        AUTO_CLOSE int dir =
            entry->why ? open_no_links(AT_FDCWD, path_parent(entry->path), O_PATH, 0) : -1;
        struct change change = {
            .path = entry->path, .name = path_name(entry->path), .new.dir = dir};
        if (dir >= 0 && fstatat(dir, change.name, &change.new.info, AT_SYMLINK_NOFOLLOW) == 0)
            gate_withhold(&change, &refused);
    }
    (void)gate_note_withheld(&warden->job, &refused);
}

static void take_all(struct warden *warden, struct pending *batch, size_t count) {
    const void *mark = keep_mark();
    custody_note(warden, batch, count);
    if (warden->loop)
        withhold(warden, batch, count);
    for (struct pending *entry = batch; entry < batch + count; entry++) {
        int error = entry->why ? custody_take(warden, entry->path) : -ENOENT;
        struct shield *shield = error == 0 ? shield_at(warden, entry->path) : NULL;
        if (shield) /* or the next file there would pass for the host's replacement */
            shield_drop(warden, shield);
        warden->taken += error == 0;
        if (error == 0)
            config_restore(warden, entry->path);
        else if (error != -ENOENT)
            warden_give_up(warden, "move to review", entry->path, error);
        if (error < 0)
            let_off(entry);
    }
    if (warden->loop)
        custody_publish(warden);
    for (struct pending *entry = batch; entry < batch + count; entry++)
        if (entry->why)
            tell(warden, entry);
    keep_release(mark);
}

static void settle_batch(struct warden *warden, struct pending *batch, size_t count) {
    bool any = false;
    judge_all(warden, batch, count);
    for (size_t i = 0; i < count; i++)
        any |= batch[i].why != NULL;
    if (any)
        take_all(warden, batch, count);
    for (size_t i = 0; i < count; i++) {
        if (batch[i].why)
            custody_log(warden, batch[i].path, batch[i].why);
        free_pointer(&batch[i].path);
        let_off(&batch[i]);
    }
}

/* A moment after a shield's file was removed or replaced. */
static void check_shield(struct warden *warden, struct shield *shield) {
    struct stat info;
    shield->check_at = 0;
    if (lstat(shield->path, &info) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            return;
        shield->path[0] = '\0'; /* if the host only moved it, the inode still tells */
        warden->unrecorded = true;
        if (fstat(shield->held, &info) < 0 || info.st_nlink == 0)
            shield_drop(warden, shield);
    } else if (shield->tampered || (shield->exposed && shield->complete && shield->had_writer &&
                                    has_writer(AT_FDCWD, shield->path))) {
        pending_add(warden, shield->path,
                    "written again just after the host replaced it, perhaps by the command");
        shield_drop(warden, shield);
    } else {
        shield->exposed = false;
        if (shield->is_config)
            config_remember(warden, shield->path);
    }
}

void verdicts_give(struct warden *warden, bool all) {
    int64_t now = all ? INT64_MAX : now_ms();
    for (struct shield *shield = warden->shields;
         shield < warden->shields + warden->shield_count && warden->pending_count < PENDING_MAX;
         shield++)
        if (shield->check_at && shield->check_at <= now)
            check_shield(warden, shield);
    do { /* they are in the order in which they are due */
        size_t count = 0;
        while (count < BATCH && count < warden->pending_count && warden->pending[count].due <= now)
            count++;
        if (count == 0)
            break;
        settle_batch(warden, warden->pending, count);
        warden->pending_count -= count;
        memmove(warden->pending, warden->pending + count,
                warden->pending_count * sizeof(*warden->pending));
    } while (all);
    warden_remind(warden);
}
