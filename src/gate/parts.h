/* What the parts of the gate share. Paths are absolute unless they are called relative. */
#pragma once

#include "base/path.h"
#include "base/reader.h"
#include "catalog/triggers.h"
#include "changes/tree.h"
#include "gate/gate.h"
#include "git/object.h"
#include "stdio/mask.h"

enum {
    TRIGGER_SIZE_MAX = 16 << 20, /* a larger one is never excused */
    TEXT_MAX = 1 << 20,
};

/* A change that is held unless it turns out to be git's own doing. */
struct suspect {
    const char *path;
    const char *why;
    const char
        *home; /* what makes it a trigger lies in this folder; NULL if git cannot excuse it */
    bool only_if_tracked;
    bool excused;
    const char *work_tree, *admin; /* of the repository that could excuse it */
};

enum guard_kind {
    GUARD_ALL,        /* the path, and all below it */
    GUARD_SCRIPT,     /* the path, unless it is a folder */
    GUARD_EXECUTABLE, /* the same, if it is executable */
    GUARD_PROGRAMS,   /* the executables in this folder */
    GUARD_WAYPOINT,   /* a link here would lead elsewhere */
};

/* A path that is a trigger because another one leads to it. */
struct guard {
    const char *path;
    const char *why;
    const char *home;
    enum guard_kind kind;
    enum trigger_family family;
};

struct repo;

struct gate {
    struct gate_job job;
    size_t budget;      /* bytes that it may still keep */
    bool in_new_folder; /* a change judged in place lies in a folder that had no entries */
    bool saw_change, saw_git_trigger;
    bool saw_code; /* a package or an on-demand trigger */
    VEC(struct suspect) suspects;

    VEC(struct guard) guards;
    strings homes;         /* folders with triggers in them */
    const char *bare_hook; /* one that does not use berm */
    strings toolchains, path_folders;

    VEC(struct repo *) repos;
    struct repo *inside; /* the git folder that the walk is in */

    struct mask mask;
    size_t secret_reach; /* the longest that a secret's spelling can be */
    struct buf approved;
    bool approved_loaded;
    struct reader withheld; /* kept; its `at` is NULL until it is loaded */
};

/* gate.c */

/* Counts kept memory. Once that is too much, everything is held and this gives false. */
bool gate_afford(struct gate *gate, size_t size);
/* tree_read for a regular file whose content will be kept in some form. */
int gate_read(struct gate *gate, enum side side, const char *path, size_t limit, struct buf *out);
/* The type and mode of an entry; 0 if there is none. */
mode_t gate_mode(const struct gate *gate, enum side side, const char *path);
/* Lists a change as a suspect, unless it keeps the bytes or the user approved them before. */
void gate_suspect(struct gate *gate, const struct change *change, struct suspect suspect);
/* True for a new hard link: a program that writes to the other name would change this file. */
bool has_second_name(const struct change *change);
/* True if the folder that is the first `length` bytes of the change's path is deleted too. */
bool goes_with_folder(const struct change *change, size_t length);
/* True if CI files count in this folder: it is the workspace, or was a repository's root. */
bool ci_reads(const struct gate *gate, const char *home);
/* The mode that git would record. */
uint32_t git_mode_of(mode_t mode);

/* route.c */

struct route {
    struct buf end;   /* where the path leads */
    struct stat info; /* st_mode is 0 if nothing is there */
    /* Optional. Hears of each link on the way, and of each name that ".." takes back. */
    void (*pass)(void *context, const char *path);
    void *context;
};

#define AUTO_ROUTE __attribute__((cleanup(route_free)))

/* Resolves `path` from `folder`, which is free of links, as the kernel would on that side. False if
 * that cannot be told. */
bool route_find(const struct gate *gate, enum side side, const char *folder, const char *path,
                struct route *route);
void route_free(struct route *route);

/* links.c */

/* Why a link in `folder` with this target must not land, or NULL. */
const char *link_danger(struct gate *gate, const char *folder, const char *target);
/* Links are judged as if all of the set landed. This holds those that would instead lead through a
 * link of the host's, whose removal is held. */
void hold_misled_links(struct gate *gate);
/* The folders on berm's own PATH, as they are spelled. */
strings path_entries(void);

/* guards.c */

/* Guards `guard.path`, which may be relative to `folder`, and the links on the way to it. */
void guard_add(struct gate *gate, const char *folder, struct guard guard);
/* Lists the guarded changes as suspects. No guard may be added afterwards. */
void guards_apply(struct gate *gate);
/* The guard on an entry with this mode; 0 stands for a deleted one. */
const struct guard *guard_on(const struct gate *gate, const char *path, mode_t mode);

/* discover.c and scripts.c */

/* Remembers a folder that holds changes, if there are triggers in it. */
void discover_notice(struct gate *gate, const struct change *folder);
void discover_home(struct gate *gate, const char *folder);
/* Finds untracked triggers in folders without changes, as far as that is cheap. */
void discover_shallow(struct gate *gate);
/* Guards what the triggers that were found lead to. */
void discover_guards(struct gate *gate);
/* Guards the scripts that `text` runs. Relative names start at `like.home` or at `folder`. */
void guard_scripts(struct gate *gate, const char *text, const char *folder, struct guard like);
/* tracked.c: the folders in which git tracks a trigger. */
void discover_tracked(struct gate *gate, const char *work_tree);

/* husks.c */

void hold_husks(struct gate *gate);

/* approved.c */

bool is_approved(struct gate *gate, const char *path, uint32_t git_mode, const struct git_id *blob);
bool change_is_approved(struct gate *gate, const struct change *change);
bool change_was_withheld(struct gate *gate, const struct change *change);

/* secrets.c */

struct secret_search {
    struct gate *gate;
    struct buf window;
    bool found;
};

void secrets_prepare(struct gate *gate);
bool has_secret(struct gate *gate, const char *data, size_t size);
/* Takes a stream piece by piece, and gives -ECANCELED once it has found one. */
int secret_search_feed(void *context, const char *data, size_t size);
bool secret_search_end(struct secret_search *search);
/* 1 if its name, content, target or attributes have one; a negative errno if that is unknown. */
int change_has_secret(struct gate *gate, const struct change *change);
