/* Which changes of a set are held back, and why. Everything else may land. */
#pragma once

#include "changes/walk.h"

/* In the order in which they are reported. */
enum hold_kind {
    HOLD_TRIGGER,   /* it would run outside the sandbox */
    HOLD_SECRET,    /* it contains a granted secret */
    HOLD_UNCHECKED, /* berm could not tell */
    HOLD_STAND_IN,  /* the command never saw the real file; this never lands */
    HOLD_CONFLICT,  /* the host's file changed meanwhile */
};

struct hold {
    const char *path; /* absolute; all below it is held too */
    const char *why;  /* safe to print, such as "git runs it at every commit" */
    enum hold_kind kind;
    bool is_git_state;   /* `path` is a git folder, and only its index and refs are held */
    bool name_is_secret; /* so only a digest of `path` is stored */
};

/* An on-demand trigger that may land. */
struct noted_trigger {
    const char *path;
    const char *verb; /* see change_verb */
    const char *why;
    const char *digest; /* SHA-256 of the new content; "" if there is none */
    bool unasked;       /* editors load it on their own, so the closing message names it */
    bool landed;        /* known once the set is settled */
};

struct verdict {
    VEC(struct hold) holds;
    VEC(struct noted_trigger) noted;
    const char *everything; /* why all is held, or NULL */
    bool overflowed;        /* there were more holds than are listed */
    bool sorted;
};

/* These copy `path`. Past a cap on their number, everything is held. */
void verdict_hold(struct verdict *verdict, const char *path, enum hold_kind kind, const char *why);
/* Holds the index, refs, logs and deletions of objects, as one unit. New objects still land.
 * `git_dir` is the outermost git folder; those of its submodules and worktrees go with it. */
void verdict_hold_git_state(struct verdict *verdict, const char *git_dir, enum hold_kind kind,
                            const char *why);
void verdict_note(struct verdict *verdict, struct noted_trigger trigger);

/* The hold on a change, on a folder above it, or on its git unit; or NULL. */
const struct hold *verdict_on(struct verdict *verdict, const struct change *change);
/* The hold of the gravest kind on exactly this path, or NULL. */
const struct hold *verdict_at(struct verdict *verdict, const char *path);
/* True if any hold on a change is for a granted secret, so that its content must not be shown. */
bool verdict_has_secret(struct verdict *verdict, const struct change *change);
/* True if something below this folder may be held. */
bool verdict_reaches_into(struct verdict *verdict, const char *folder);

/* The gate's holds are stored with the set: what a secret was is not known later. */
int verdict_store(const struct verdict *verdict, const struct change_set *set);
/* Adds the stored holds. -ENOENT if the set was never judged. */
int verdict_load(struct verdict *verdict, const struct change_set *set);
