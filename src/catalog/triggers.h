/* Triggers: files that a program outside the sandbox later runs, or takes commands from.
 *
 * Paths here are relative, with single slashes. They match at any depth and in any letter case,
 * including the spellings that a case-folding filesystem takes for the same name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum trigger_family {
    FAMILY_GIT,
    FAMILY_HOOK_MANAGER,
    FAMILY_SHELL,
    FAMILY_EDITOR,
    FAMILY_AGENT,
    FAMILY_BERM,
    FAMILY_CI, /* counts only at a repository's root */
    FAMILY_PACKAGES,
    FAMILY_BUILD,
    FAMILY_LINT,
    FAMILY_INSTRUCTIONS,
};

enum trigger_trait {
    /* Runs on opening the folder, cd, a git command, an agent's start or a push. Without this, a
     * trigger runs on demand: when someone builds, installs or lints. */
    TRIGGER_AUTOMATIC = 1 << 0,
    TRIGGER_UNASKED = 1 << 1,    /* on demand, but editors load it by themselves */
    TRIGGER_GIT_CONFIG = 1 << 2, /* judged by content: see git/config_judge.h */
    TRIGGER_POINTER = 1 << 3,    /* holds a path that git follows */
    TRIGGER_TODO = 1 << 4,       /* the steps of a rebase or a cherry-pick */
    TRIGGER_ITSELF = 1 << 5,     /* only this very name: a file or a link, not a folder's content */
};

struct trigger {
    /* Lower case. A component may have one "*". A final "/" takes in all that is below. */
    const char *pattern;
    enum trigger_family family;
    unsigned traits;
    const char *runs; /* what runs it, for messages */
};

/* Each ends with a zeroed row. The patterns of the second start at a git folder. */
extern const struct trigger triggers[];
extern const struct trigger git_triggers[];

struct trigger_match {
    const struct trigger *trigger; /* NULL for an ordinary path */
    size_t start;                  /* where in the path the pattern begins */
    bool in_package;               /* part of an installed package, where nobody opens it */
};

/* The trigger that `path` is or lies in. An automatic one wins, then one outside a package. Knows a
 * git folder only by the name `.git`. Keeps no memory. */
struct trigger_match trigger_find(const char *path);
/* An automatic trigger that would lie below `path` if that were a link to a folder, as
 * `.cargo/config` does below `.cargo`. */
struct trigger_match trigger_below(const char *path);

/* The trigger at a path that starts at a git folder. Looks into modules/ and worktrees/ too. */
const struct trigger *trigger_in_git_folder(const char *path);
/* True if `path` lies inside an installed package, such as node_modules/NAME. */
bool is_in_package(const char *path);

/* True if a case-folding filesystem would take the `size` bytes at `name` for `lower`. */
bool name_folds_to(const char *name, size_t size, const char *lower);

static inline bool trigger_is_automatic(const struct trigger *trigger) {
    return trigger && (trigger->traits & TRIGGER_AUTOMATIC);
}
