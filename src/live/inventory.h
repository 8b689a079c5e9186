/* The trees as they were when a live run began: their folders and their triggers. Listings are kept
 * between runs, so a folder that has not changed costs one stat. Packages are left out. */
#pragma once

#include "base/buf.h"
#include "live/site.h"

struct listed_folder {
    const char *path;
    uint64_t inode;
    int64_t changed; /* its ctime; 0 if that was too recent to trust */
    size_t git;
    bool has_markers, is_empty;
    strings subfolders, triggers; /* names */
};

struct inventory {
    int64_t since;                     /* whatever the run changes gets this ctime or a later one */
    VEC(struct listed_folder) folders; /* sorted by path */
    bool is_strict;                    /* as a site is */
    strings closed; /* folders that the command cannot enter, such as berm's state */
    bool cut;
    /* Entries that are the user's although they are newer, while their ctime stays as it is. */
    void *stamps;
    size_t stamp_count;
};

struct found_trigger {
    const char *path;
    const char *why;
    const char *home; /* the folder or the work tree that it belongs to; or NULL */
    bool is_config;
    bool is_opaque; /* a folder in which no sweep would find a change */
};
typedef VEC(struct found_trigger) trigger_list;

/* `store` is the folder with the last run's listings. */
void inventory_take(struct inventory *inventory, const struct change_set *tree, const char *store,
                    trigger_list *found);
/* The folders alone. These return a negative errno. */
int inventory_write(const struct inventory *inventory, const char *folder);
int inventory_read(struct inventory *inventory, const char *folder);
const struct listed_folder *inventory_folder(const struct inventory *inventory, const char *path);

void stamp_add(struct inventory *inventory, const char *path, uint64_t inode, int64_t changed);
bool stamp_fits(const struct inventory *inventory, const char *path, const struct stat *info);
/* Appends the path, the inode and the ctime of each, as fields. */
void stamps_write(const struct inventory *inventory, struct buf *out);
