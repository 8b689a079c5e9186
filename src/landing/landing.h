/* One landing: entries leave a set's layer for the tree, and those that they replace become a new
 * set, the way back.
 *
 * Each entry passes through a slot on the tree's filesystem: `+N` on its way in, `-N` on its way
 * out. The slots tell how far each step got, so every phase of the journal can be run again. While
 * a landing lasts, `landing/NAME` in the state folder is a link whose text names its source. */
#pragma once

#include "changes/walk.h"
#include "landing/journal.h"

struct slots {
    int dir;
    bool foreign; /* the tree is on another filesystem, so the slots are a folder in it */
};

/* The folder that was last opened on one side, since steps come in the order of the walk. */
struct folder_cache {
    int root, fd;
    struct buf path;
};

struct landing {
    const struct places *places;
    struct change_set *source; /* locked and open; NULL if it is gone, once that is harmless */
    struct change_set back;
    struct journal journal;
    VEC(struct slots) slots;
    struct folder_cache tree, layer, way_back;
    size_t steps, skipped;
    unsigned shortages;    /* the mark at the start of the present step */
    int error;             /* why it was rolled back */
    const char *failed_at; /* the path that this happened to, or NULL */
};

/* These return a negative errno. landing_close is due in any case. */

/* Starts a landing of `landing->source`; `landing->back` has its kind, ID, size and digest. */
int landing_begin(struct landing *landing);
/* Takes a landing up that was cut short. */
int landing_resume(struct landing *landing, const char *name);
/* Carries the journal out or rolls it back. `landing->error` tells which; a negative result means
 * that neither was possible yet. */
int landing_perform(struct landing *landing);
void landing_close(struct landing *landing);

const char *landings_folder(const struct places *places);

/* For the files of this folder that plan and take steps. */

struct slot_name {
    char text[24];
};
struct slot_name slot_name(char way, off_t at);

/* The open folder that holds a step's path below `root`; the cache owns it. */
int folder_of(struct folder_cache *cache, int root, const struct step *step, const char **name);
/* Ends a landing that has been carried out or rolled back. */
int landing_conclude(struct landing *landing, bool landed);
