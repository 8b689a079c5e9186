/* Finds the config files outside the workspace that tools would read: in parent folders, in home,
 * and wherever those and the workspace's own configs refer to. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "catalog/places.h"
#include "configs/config_table.h"
#include "configs/secrets/redact.h"

struct projection_request {
    const char *workspace; /* free of links */
    const char *cwd;       /* where the command starts; free of links */
    const struct places *places;
    struct redactor *redactor;
    /* True if a grant, a toolchain or a system folder shows this path already. */
    bool (*is_visible)(void *context, const char *path);
    /* True if --hide covers it: it is neither read nor projected. */
    bool (*is_hidden)(void *context, const char *path);
    void *context;
};

enum projected_kind {
    PROJECTED_FILE,   /* a copy; for a visible file, one that replaces it */
    PROJECTED_FOLDER, /* the host's folder, read-only, such as a parent's node_modules */
    PROJECTED_LINK,   /* a symbolic link */
};

struct projected {
    enum projected_kind kind;
    const char *path;    /* where it appears; no link among its parents */
    const char *content; /* a file's bytes, or a link's target */
    size_t size;
    mode_t mode;
    bool redacted;
    bool filled;     /* holds a granted secret, so it must stay off the disk */
    const char *why; /* for `berm explain`: "named by /src/mono/packages/a/tsconfig.json" */
    bool personal;   /* the user's or the system's, not the project's */
};

struct unfollowed {
    const char *from;      /* the config file */
    const char *reference; /* as written there */
    const char *why;
    const char *grant; /* the path that --read would need, or NULL if it is not known */
};

struct config_file {
    const char *path;
    enum config_kind kind;
};

struct projection {
    VEC(struct config_file) configs; /* the project's that were read, in the workspace too */
    VEC(struct projected) files;
    VEC(struct unfollowed) unfollowed;
};

/* Never fails: what cannot be read or believed is listed as unfollowed. Kept memory. */
void project_configs(const struct projection_request *request, struct projection *projection);
