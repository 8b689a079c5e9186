/* What the parts of the warden share. Paths are absolute. While the command runs, kept memory is
 * used only between keep_mark and keep_release. */
#pragma once

#include <limits.h>

#include "gate/in_place.h"
#include "live/calm.h"
#include "live/inventory.h"
#include "live/warden.h"

enum {
    SHIELDS_MAX = 512,
    PENDING_MAX = 2048,
    CONFIG_MAX = 1 << 20,
    SETTLE_MS = 100, /* lets a tool finish the file that it is making */
};

enum shield_kind {
    SHIELD_SEAL,    /* a read-only mount */
    SHIELD_OVERLAY, /* a folder, whose changes wait for the gate */
    SHIELD_PLANNED, /* the plan hides it, replaces it or makes it read-only */
    SHIELD_GRANTED, /* the user lets the command write it */
};

/* A trigger that the command cannot change, so that whatever changes it is the host. */
struct shield {
    char *path; /* NULL in a free place */
    const char *why;
    enum shield_kind kind;
    int held; /* keeps the inode's number from being used again */
    dev_t device;
    ino_t inode, folder;
    bool is_config;
    bool is_aliased;    /* the command may reach it by another hard link */
    struct buf standin; /* a redacted config, as the command sees it now */
    /* From when the host replaces it until the mount is back, the command can write it. */
    bool exposed, had_writer, complete, tampered;
    int64_t check_at;
};

/* An overlay's layer, and the folder that it lies over. */
struct overlay {
    const char *path, *layer;
};

/* An entry that waits to be judged. */
struct pending {
    char *path;
    char *why; /* owned; set beforehand if there is nothing to judge */
    int64_t due;
};

struct scanner;

struct warden {
    const struct places *places;
    const struct plan *plan; /* NULL after a kill */
    const struct sandbox *sandbox;
    struct loop *loop; /* NULL once the sandbox is gone */

    struct change_set tree;    /* the roots as they are: its layers are empty */
    struct change_set custody; /* the warden's folder; what was taken lies in its layers first */
    char set_id[16];           /* of the set that the user sees */
    struct gate_job job;
    const struct gate *survey;
    struct old_commits commits;
    struct inventory inventory;
    strings homes;   /* the folders that had triggers */
    strings revived; /* and those where an old commit has vouched for one */
    strings granted; /* the triggers that the command may write */
    bool is_strict;  /* on-demand triggers count too */
    int64_t owner;   /* of the files that the command makes; -1 if that is not certain */
    bool has_begun;
    bool hears; /* of renames */

    struct shield shields[SHIELDS_MAX];
    size_t shield_count;
    VEC(struct overlay) overlays;
    bool unrecorded; /* the shields or the stamps have changed */
    unsigned refreshes_left;

    struct pending *pending;
    size_t pending_count;
    size_t told, taken;
    size_t unvouched;   /* entries that git was asked about in vain */
    int64_t publish_at; /* when to try again what could not be published; or 0 */
    char *lost;         /* why the sandbox was ended */

    struct scanner *scanner;
    struct calm calm;
    struct timer verdicts, tick;
    pid_t sentinel;
};

/* An entry of a folder. */
struct spot {
    const struct site *site; /* of the folder */
    int dir;
    const char *path, *name;
    struct stat info;
};

/* warden.c */

/* Ends the sandbox, since it can no longer be held in check. */
void warden_give_up(struct warden *warden, const char *what, const char *path, int error);
/* Has verdicts_give called in time. */
void warden_remind(struct warden *warden);
/* Opens the roots for the gate. Calls fail(). */
int warden_open_tree(struct warden *warden);

/* records.c */

const char *wardens_folder(const struct places *places);
const char *overlay_layer(const struct warden *warden, size_t number);
/* These two return a negative errno. */
int records_begin(struct warden *warden);
int records_update(struct warden *warden);
void sentinel_start(struct warden *warden);
void sentinel_stop(struct warden *warden);
void records_remove(struct warden *warden);

/* protect.c */

/* Sets the warden's homes and its survey. */
void protect_survey(struct warden *warden, trigger_list *found);
void protect_plan(struct warden *warden, struct plan *plan, const trigger_list *found);

/* shields.c */

struct shield *shield_at(struct warden *warden, const char *path);
/* The shield that answers for the entry at `path`, which the host may have moved there. */
struct shield *shield_on(struct warden *warden, const char *path, const struct stat *info);
/* Of the folder that holds `path`; 0 if there is none. */
ino_t folder_inode(const char *path);
/* NULL if there is no room. */
struct shield *shield_add(struct warden *warden, const char *path, const char *why,
                          const struct stat *info);
void shield_drop(struct warden *warden, struct shield *shield);
/* Ties a shield to what is at its path now, and mounts it if need be. NULL means all of them. */
int shield_raise(struct warden *warden, struct shield *shield);
/* Has the overlays look at the host's files afresh. */
void shields_refresh(struct warden *warden);
void shields_refresh_again(struct warden *warden);
/* True if it is a file that someone has open to write. */
bool has_writer(int dir, const char *name);

/* scan.c and events.c */

void scanner_open(struct warden *warden);
void scanner_close(struct warden *warden);
/* Walks all the trees, from now on or at once. */
void scanner_sweep_soon(struct warden *warden);
void scanner_sweep(struct warden *warden);
/* Reads the events that wait. True if nothing that has happened is still unseen. */
bool scanner_catch_up(struct warden *warden);
void scanner_tick(struct warden *warden);
/* From now on, also reports writes to files beside this one that stay open. */
void scanner_watch_closely(struct warden *warden, const struct spot *spot);

/* suspects.c */

/* site_enter, with all that the warden knows. */
void warden_enter(struct warden *warden, const struct site *above, const char *path, int dir,
                  struct site *site);
int warden_find(struct warden *warden, const char *path, struct site *site);
void suspect_look(struct warden *warden, const struct spot *spot);
/* An entry that must go whatever it holds, unless the host made it. */
void suspect_condemn(struct warden *warden, const struct spot *spot, const char *why);

/* verdicts.c */

void pending_add(struct warden *warden, const char *path, const char *why);
/* Judges the entries that are due, or all of them, and takes those that may not stay. */
void verdicts_give(struct warden *warden, bool all);

/* custody.c: these return a negative errno. */

int custody_take(struct warden *warden, const char *path);
/* Holds `content` in place of the file at `path`, which stays as it is. */
int custody_put(struct warden *warden, const char *path, const struct buf *content);
/* What waits in place of `path`. */
int custody_read(const struct warden *warden, const char *path, struct buf *content);
/* Records why, for those that have a reason. Comes before they are taken. */
void custody_note(struct warden *warden, const struct pending *entries, size_t count);
/* Not between keep_mark and keep_release. */
void custody_log(struct warden *warden, const char *path, const char *why);
/* Moves what it can to the set that the user sees. */
void custody_publish(struct warden *warden);
/* Moves everything there, and returns that set, locked; its `dir` is -1 if there is nothing. */
int custody_hand_over(struct warden *warden, struct change_set *set);

/* conclude.c: sweeps, and settles the set. Calls fail(). */
int warden_conclude(struct warden *warden, const char *why_all);

/* configs.c: the last good version of each git config, to judge the next by and to go back to. */

/* The user's own content. */
void config_remember(const struct warden *warden, const char *path);
/* These two give a folder with a file of the config's name, or a negative errno. */
int config_earlier(const struct warden *warden, const char *path, bool *is_users);
int config_copy(const struct warden *warden, const char *path);
/* The copy is good. */
void config_accept(const struct warden *warden, const char *path);
void config_restore(const struct warden *warden, const char *path);
