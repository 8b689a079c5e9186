/* Sorts the entries that the scanner meets: ordinary, old, the host's, or due for judgement. */
#include <errno.h>

#include "base/fs.h"
#include "gate/env_files.h"
#include "live/parts.h"

/* In a user namespace whose map could not be written, the user's own files look like another's. */
static bool is_anothers(const struct warden *warden, const struct stat *info) {
    struct stat top;
    return warden->owner >= 0 && info->st_uid != warden->owner &&
           (S_ISLNK(info->st_mode) || !(info->st_mode & (S_IWGRP | S_IWOTH))) &&
           fstat(warden->tree.roots.at->tree, &top) == 0 && top.st_dev == info->st_dev &&
           top.st_uid == warden->owner;
}

/* The command can rename what is another user's, but cannot then make its times agree. */
static bool was_not_renamed(const struct stat *info) {
    return nanoseconds(info->st_ctim) == nanoseconds(info->st_mtim);
}

/* A rename changes the ctime of the folder and of its new parent, but not of what lies in it. */
static void find_place(const struct warden *warden, const struct site *above, const char *path,
                       const struct stat *info, struct site *site) {
    const struct inventory *inventory = &warden->inventory;
    const struct listed_folder *listed = inventory_folder(inventory, path);
    bool may_have_moved =
        above && site->changed >= inventory->since && above->changed >= inventory->since;
    site->in_place =
        !above || (above->in_place && (listed ? listed->inode == info->st_ino : !may_have_moved));
    site->was_empty = !site->in_place || (listed && listed->is_empty);
    site->by_host = !above || (above->by_host && (site->in_place || !may_have_moved ||
                                                  calm_at(&warden->calm, site->changed)));
    site->by_another =
        !above || (above->by_another &&
                   (site->in_place || (is_anothers(warden, info) && was_not_renamed(info))));
    if (!site->in_place && site->changed > site->arrived)
        site->arrived = site->changed;
    bool was_repository = listed ? listed->has_markers : site->changed < inventory->since;
    if (site->in_place && was_repository) {
        site->is_stray = false;
    } else if (!site->was_empty && site->git == strlen(path) && !site->is_hidden) {
        site->is_stray = true; /* its old `config` and `hooks` would get a new meaning */
        site->git = above ? above->git : 0;
    }
}

void warden_enter(struct warden *warden, const struct site *above, const char *path, int dir,
                  struct site *site) {
    struct stat info = {0};
    (void)fstat(dir, &info);
    site_enter(above, path, has_git_markers(dir), site);
    site->changed = nanoseconds(info.st_ctim);
    find_place(warden, above, path, &info, site);
    site->is_shielded |= shield_on(warden, path, &info) != NULL;
}

int warden_find(struct warden *warden, const char *path, struct site *site) {
    *site = (struct site){.root = set_root_of(&warden->tree, path), .is_strict = warden->is_strict};
    if (!site->root)
        return -ENOENT;
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int dir = open_no_links(site->root->tree, ".", O_PATH, 0);
    char *end = copy + strlen(site->root->path);
    warden_enter(warden, NULL, site->root->path, dir, site);
    while (dir >= 0 && path[end - copy]) {
        const char *name = end + 1;
        *end = '/';
        *(end = strchrnul(name, '/')) = '\0';
        AUTO_CLOSE int parent = take_fd(&dir);
        struct site above = *site;
        if ((dir = open_no_links(parent, name, O_PATH | O_DIRECTORY, 0)) >= 0)
            warden_enter(warden, &above, copy, dir, site);
    }
    return take_fd(&dir);
}

static int64_t birth_of(const struct spot *spot) {
    struct statx info;
    if (statx(spot->dir, spot->name, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_INO, &info) < 0 ||
        !(info.stx_mask & STATX_BTIME) || info.stx_ino != spot->info.st_ino)
        return 0;
    return nanoseconds((struct timespec){info.stx_btime.tv_sec, info.stx_btime.tv_nsec});
}

/* It appeared in the present calm, if that still lasts. */
static bool is_from_this_calm(const struct calm *calm, const struct spot *spot) {
    if (!calm->since)
        return false;
    if (birth_of(spot) > calm->since)
        return true;
    return calm->caught_up &&
           (nanoseconds(spot->info.st_ctim) > calm->since || spot->site->arrived > calm->since) &&
           !has_writer(spot->dir, spot->name);
}

static bool is_from_past_calm(const struct calm *calm, const struct spot *spot) {
    return spot->site->by_host && calm_at(calm, nanoseconds(spot->info.st_ctim)) &&
           calm_at(calm, birth_of(spot));
}

/* Such as root, in a container. */
static bool is_from_another_user(const struct warden *warden, const struct spot *spot) {
    struct stat folder;
    return spot->site->by_another && is_anothers(warden, &spot->info) &&
           (was_not_renamed(&spot->info) ||
            (fstat(spot->dir, &folder) == 0 && is_anothers(warden, &folder)));
}

/* Once the sandbox is gone, the last calm never ends. */
static bool still_sleeps(struct warden *warden) {
    return warden->loop ? calm_check(&warden->calm) : warden->calm.since != 0;
}

/* True if the host made it. A trigger then gets its shield before the sandbox can wake. */
static bool adopt(struct warden *warden, const struct spot *spot, const struct trigger *trigger) {
    bool is_past = is_from_past_calm(&warden->calm, spot) || is_from_another_user(warden, spot);
    if (!is_past && (!is_from_this_calm(&warden->calm, spot) || !still_sleeps(warden)))
        return false;
    struct shield *shield = trigger && S_ISREG(spot->info.st_mode) && warden->loop && !is_past &&
                                    !(trigger->traits & TRIGGER_TODO)
                                ? shield_add(warden, spot->path, trigger->runs, &spot->info)
                                : NULL;
    if (shield) {
        shield->is_config = trigger->traits & TRIGGER_GIT_CONFIG;
        bool can_edit = !shield->is_config || warden->hears;
        if (can_edit && shield_raise(warden, shield) == 0) {
            /* If it has woken, it may have got in first. */
            shield->exposed = shield->had_writer = !still_sleeps(warden);
            shield->check_at = now_ms() + SETTLE_MS;
            warden_remind(warden);
        } else {
            shield_drop(warden, shield);
        }
    }
    if (trigger && (trigger->traits & TRIGGER_GIT_CONFIG))
        config_remember(warden, spot->path);
    stamp_add(&warden->inventory, spot->path, spot->info.st_ino, nanoseconds(spot->info.st_ctim));
    warden->unrecorded = true;
    return true;
}

static void renew(struct warden *warden, struct shield *shield, const struct spot *spot) {
    int error = shield_raise(warden, shield);
    if (error < 0)
        warden_give_up(warden, "protect", spot->path, error);
    if (!warden->loop || shield->kind == SHIELD_GRANTED)
        return;
    int64_t since = warden->calm.since;
    shield->exposed = !(since && nanoseconds(spot->info.st_ctim) > since && still_sleeps(warden));
    shield->had_writer = has_writer(spot->dir, spot->name);
    shield->complete = false;
    shield->check_at = now_ms() + SETTLE_MS;
    warden_remind(warden);
}

/* True if a shield answers for the entry. */
static bool is_shielded(struct warden *warden, const struct spot *spot) {
    struct shield *shield = shield_at(warden, spot->path);
    struct stat folder;
    /* The mount has gone wherever the folder went, and this is a newcomer. */
    if (shield && fstat(spot->dir, &folder) == 0 && folder.st_ino != shield->folder) {
        shield->path[0] = '\0';
        shield = NULL;
        warden->unrecorded = true;
    }
    if (shield && (shield->inode != spot->info.st_ino || shield->device != spot->info.st_dev))
        renew(warden, shield, spot);
    else if (!shield && !(shield = shield_on(warden, spot->path, &spot->info)))
        return false;
    if (shield->is_aliased && shield->kind != SHIELD_GRANTED)
        return false;
    if (shield->is_config && !shield->exposed && warden->loop)
        config_remember(warden, spot->path);
    return true;
}

static bool is_old(const struct warden *warden, const struct spot *spot) {
    return (spot->site->in_place && nanoseconds(spot->info.st_ctim) < warden->inventory.since) ||
           stamp_fits(&warden->inventory, spot->path, &spot->info);
}

static bool ci_reads(struct warden *warden, const char *path, size_t home) {
    AUTO_BUF struct buf dot_git = {0};
    buf_printf(&dot_git, "%.*s/.git", (int)home, path);
    return home == strlen(warden->tree.workspace) || shield_at(warden, dot_git.data) ||
           inventory_folder(&warden->inventory, dot_git.data);
}

/* A rebase needs these while it runs, and they act only when someone continues it. */
static bool is_stopped_work(const struct spot *spot, const struct trigger *trigger) {
    return trigger ? trigger->traits & TRIGGER_TODO
                   : spot->site->git && (str_ends(spot->path, "/rebase-merge/strategy") ||
                                         str_ends(spot->path, "/sequencer/opts"));
}

/* One that the run began with a cover or a grant on is the host's to edit. */
static bool is_open_env_file(const struct warden *warden, const struct spot *spot) {
    const struct view_entry *entry = warden->plan && is_loaded_env_file(spot->name)
                                         ? view_at(&warden->plan->view, spot->path)
                                         : NULL;
    return entry && !str_eq(entry->path, spot->path);
}

void suspect_look(struct warden *warden, const struct spot *spot) {
    mode_t mode = spot->info.st_mode;
    if (spot->site->is_shielded || is_shielded(warden, spot) || S_ISDIR(mode) ||
        is_old(warden, spot))
        return;
    size_t home = 0;
    const struct trigger *trigger = site_trigger(spot->site, spot->path, &home);
    if (home && !ci_reads(warden, spot->path, home))
        trigger = NULL;
    bool is_plain = S_ISREG(mode) ? !(mode & (S_ISUID | S_ISGID))
                                  : S_ISSOCK(mode) || (S_ISFIFO(mode) && !spot->site->git);
    bool is_stopped = is_plain && is_stopped_work(spot, trigger);
    if (is_plain && !trigger && !is_stopped && !is_open_env_file(warden, spot) &&
        !gate_leads_to(warden->survey, spot->path, mode))
        return;
    VEC_EACH (granted, &warden->granted)
        if (is_plain && path_within(spot->path, *granted))
            return;
    if (adopt(warden, spot, trigger) || (is_stopped && warden->loop))
        return;
    if (trigger)
        scanner_watch_closely(warden, spot);
    pending_add(warden, spot->path,
                trigger && S_ISREG(mode) && spot->info.st_nlink > 1 && !is_stopped
                    ? "a trigger with a second name, by which it could be changed unseen"
                    : NULL);
}

void suspect_condemn(struct warden *warden, const struct spot *spot, const char *why) {
    bool is_untouched = S_ISDIR(spot->info.st_mode)
                            ? is_old(warden, spot)
                            : stamp_fits(&warden->inventory, spot->path, &spot->info);
    if (!spot->site->is_shielded && !is_untouched && !adopt(warden, spot, NULL))
        pending_add(warden, spot->path, why);
}
