/* The state of one `berm stage`, shared by its parts:
 *   stage.c          chooses the layout, and tells the user what became of what
 *   copy.c           writes files and copies trees
 *   rewrite.c        mends the paths inside a config that moved
 *   inherit.c        brings down what tools would have found in a parent folder */
#pragma once

#include "configs/stage/stage.h"

struct staging {
    const struct stage_request *request;
    const char *destination; /* free of links */
    int fd;
    const char *top; /* the folder that holds the workspace and all that comes with it */
    /* Where `top` and the workspace end up, below the destination. */
    const char *staged_top, *staged_workspace;
    strings excluded;
    strings doubtful; /* left for later: whether they hold secrets depends on git's index */
    strings left_out; /* "path: why" */
    VEC(struct staged_folder {
        const char *path;
        mode_t mode;
    })
    locked; /* folders that lose their write permission at the end */
    size_t file_count;
};

/* Where an original path ends up; NULL if it lies beyond `top`. */
const char *staged_path(const struct staging *staging, const char *path);

/* These take staged paths, follow no link, and return a negative errno. */
int stage_open_folder(const struct staging *staging, const char *folder); /* makes it if need be */
int stage_write(struct staging *staging, const char *path, mode_t mode, const char *text,
                size_t size); /* replaces */
int stage_link(struct staging *staging, const char *path, const char *target);

/* These take original paths, and call fail(). */
int stage_copy_tree(struct staging *staging, const char *folder);
int stage_copy_doubtful(struct staging *staging);
int stage_copy_link(struct staging *staging, const char *path, const char *target);

/* The text of the config at `path`, for a copy in `new_folder`. */
const char *stage_rewrite(struct staging *staging, const char *path, enum config_kind kind,
                          const char *text, const char *new_folder);
/* A pattern for paths below some parent, as one for paths below the workspace, which is `way`
 * further down. NULL if nothing there can match. */
const char *rebase_pattern(const char *pattern, const char *way);

int stage_inherit(struct staging *staging);
