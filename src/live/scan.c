/* Walks what is new, everything once events are lost, and everything at the end. While the command
 * runs, it does so a slice at a time. */
#include <errno.h>

#include "base/fs.h"
#include "live/scanner.h"

enum {
    SLICE = 256, /* entries in one turn of the loop */
    FIRST_WALK_MS = 10,
    BLIND_PAUSE_MS = 500,
};

void scanner_look(struct warden *warden, const struct spot *spot) {
    if (spot->site->is_stray && name_folds_to(spot->name, strlen(spot->name), "head"))
        suspect_condemn(warden, spot,
                        "it makes a git folder, whose config and hooks git would run");
    else if (S_ISDIR(spot->info.st_mode) && site_is_too_deep(spot->site, spot->path))
        suspect_condemn(warden, spot, TOO_DEEP);
    else
        suspect_look(warden, spot);
}

bool scanner_enters(const struct warden *warden, const struct spot *spot) {
    return S_ISDIR(spot->info.st_mode) && !site_is_too_deep(spot->site, spot->path) &&
           !strings_have(&warden->inventory.closed, spot->path) &&
           !(warden->loop && site_is_bulk(spot->site, spot->path));
}

/* Lets berm list a folder that the command may have locked; git needs no listing to find a hook.
 * One that nobody can enter waits for the last sweep, whose rights end at the user's own group. */
static bool unlock(const struct warden *warden, int dir, bool is_untouched) {
    struct stat info;
    const mode_t rights = S_IRUSR | S_IXUSR;
    if (is_untouched || fstat(dir, &info) < 0 || (info.st_mode & rights) == rights ||
        (warden->loop && !(info.st_mode & S_IXUSR)))
        return false;
    AUTO_CLOSEDIR DIR *listing = open_dir_no_links(dir, ".");
    return !listing && chmod(fd_path(dir).text, (info.st_mode & ALLPERMS) | rights) == 0;
}

static bool is_untouched(const struct warden *warden, const struct site *site) {
    return site->in_place && site->changed < warden->inventory.since;
}

/* `dir` is an O_PATH descriptor of the folder at scanner->path. */
static void descend(struct scanner *scanner, int dir, const struct site *site) {
    if (site->is_shielded && !scanner->warden->loop)
        return;
    DIR *listing = open_dir_no_links(dir, ".");
    if (!listing && errno == EACCES &&
        unlock(scanner->warden, dir, is_untouched(scanner->warden, site)))
        listing = open_dir_no_links(dir, ".");
    if (!listing && errno != EACCES && errno != ENOENT)
        warden_give_up(scanner->warden, "look into", scanner->path, -errno);
    if (!listing)
        return;
    if (scanner->warden->loop)
        scanner_watch(scanner, dir, scanner->path, 0);
    scanner->levels[scanner->depth++] = (struct level){listing, *site, strlen(scanner->path)};
}

static void step(struct scanner *scanner) {
    struct warden *warden = scanner->warden;
    const struct level *level = &scanner->levels[scanner->depth - 1];
    const struct dirent *entry = dir_next(level->dir);
    if (!entry) {
        close_dir(&scanner->levels[--scanner->depth].dir);
        return;
    }
    scanner->path[level->length] = '/';
    memcpy(scanner->path + level->length + 1, entry->d_name, strlen(entry->d_name) + 1);
    struct spot spot = {&level->site, dirfd(level->dir), scanner->path, entry->d_name, {0}};
    if (fstatat(spot.dir, spot.name, &spot.info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    scanner_look(warden, &spot);
    if (!scanner_enters(warden, &spot))
        return;
    AUTO_CLOSE int dir = open_no_links(spot.dir, spot.name, O_PATH | O_DIRECTORY, 0);
    struct site site;
    if (dir >= 0) {
        warden_enter(warden, &level->site, scanner->path, dir, &site);
        if (!(spot.info.st_mode & S_IXUSR) && unlock(warden, dir, is_untouched(warden, &site)))
            warden_enter(warden, &level->site, scanner->path, dir, &site);
        descend(scanner, dir, &site);
    } else if (dir == -EMFILE || dir == -ENFILE || dir == -ENOMEM) {
        warden_give_up(warden, "look into", scanner->path, dir);
    }
}

void scanner_enqueue(struct scanner *scanner, const char *path) {
    if (scanner->queued == QUEUE_MAX)
        scanner->sweep_wanted = true;
    else if (scanner->queued == 0 || !str_eq(scanner->queue[scanner->queued - 1], path))
        scanner->queue[scanner->queued++] = xstrdup(path);
    if (scanner->warden->loop && !scanner->turn.due)
        loop_after(scanner->warden->loop, &scanner->turn, 0);
}

/* False once there is nothing left to do. */
static bool work(struct scanner *scanner) {
    if (scanner->depth > 0) {
        step(scanner);
    } else if (scanner->queued > 0) {
        AUTO_FREE char *path = scanner->queue[--scanner->queued];
        struct site site;
        AUTO_CLOSE int dir = warden_find(scanner->warden, path, &site);
        memcpy(scanner->path, path, strlen(path) + 1);
        if (dir >= 0 && site.depth <= SITE_DEPTH_MAX && strlen(path) + NAME_MAX + 2 < PATH_MAX)
            descend(scanner, dir, &site);
    } else if (scanner->sweep_wanted) {
        scanner->sweep_wanted = false;
        scanner->sweep_began = now_ms();
        VEC_EACH (root, &scanner->warden->tree.roots)
            scanner_enqueue(scanner, root->path);
    } else {
        return false;
    }
    return true;
}

void scanner_take_turn(struct timer *timer) {
    struct scanner *scanner = CONTAINER_OF(timer, struct scanner, turn);
    for (int left = SLICE; work(scanner);)
        if (--left == 0) {
            loop_after(scanner->warden->loop, timer, 0);
            return;
        }
    if (scanner->sweep_began) /* at most a tenth of the time goes to sweeps */
        scanner->next_sweep = now_ms() + BLIND_PAUSE_MS + (9 * (now_ms() - scanner->sweep_began));
    if (scanner->sweep_began && !scanner->is_blind) /* for changes that came before their watch */
        shields_refresh(scanner->warden);
    scanner->sweep_began = 0;
}

void scanner_sweep_soon(struct warden *warden) {
    struct scanner *scanner = warden->scanner;
    scanner->sweep_wanted = true;
    if (!scanner->turn.due)
        loop_after(warden->loop, &scanner->turn, FIRST_WALK_MS);
}

void scanner_sweep(struct warden *warden) {
    AUTO_FREE struct scanner *scanner = xalloc(sizeof(*scanner));
    scanner->warden = warden;
    scanner->sweep_wanted = true;
    VEC_EACH (root, &warden->tree.roots)
        (void)unlock(warden, root->tree, false);
    while (work(scanner))
        continue;
}
