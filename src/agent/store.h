/* What an agent keeps between runs, in agents/PROFILE/ of the state folder.
 *
 *   login-UID/login   the part that all workspaces share
 *   HASH/info         the workspace and the user
 *   HASH/folders/X/   a state folder; runs mount it, so all that is in it is hostile
 *   HASH/files/       the files that lie directly in home; each run gets copies
 *   HASH/runs/ID/     locked by that run; `given` is what its copies were at the start
 *   HASH/copied       the user's settings, as they were last given
 *   HASH/login        the login, as it was when it was last shared
 *
 * All of a profile's folder is changed only under a lock on it. */
#pragma once

#include "base/buf.h"
#include "plan/plan.h"
#include "state/state.h"

#define STORE_FILES "files"
#define STORE_RUNS "runs"
/* Ends the name of an agent's file that had to give way. */
#define SET_ASIDE ".set-aside"

enum {
    STORED_FILE_MAX = 32 << 20
};

extern const struct record_type store_info_record, store_login_record;

/* Each returns a negative errno on failure. */

/* Locks a profile's folder, making it if need be. Returns the descriptor for store_unlock. */
int store_lock(const char *folder, bool wait);
void store_unlock(int *lock);
#define AUTO_UNLOCK __attribute__((cleanup(store_unlock)))

int store_create(const struct plan *plan);
/* True if a run has not yet let go of its folder in `runs`. */
bool store_run_is_alive(int runs, const char *id);

/* `path` is relative to home, and part of the state. No link is followed. */
int store_read(const struct plan *plan, const char *path, struct buf *text);
int store_write(const struct plan *plan, const char *path, mode_t mode, const struct buf *text);
int store_remove(const struct plan *plan, const char *path);

/* True if reading failed for a cause other than what the command left at that path. */
bool is_own_failure(int error);

/* Opens the folder that holds `path` below `top`. It makes the way, in place of what else is there.
 */
int open_way(const struct plan *plan, const char *top, const char *path);
/* Replaces whatever has that name with a file of the sandbox's user. */
int put_file(const struct plan *plan, int dir, const char *name, mode_t mode,
             const struct buf *text);

/* Named texts, in one record. */
struct stored_text {
    const char *name;
    struct buf text; /* kept memory; not to be changed or freed */
};
typedef VEC(struct stored_text) stored_texts;

void texts_add(struct buf *body, const char *name, const char *data, size_t size);
/* A record that is missing has none. */
int texts_read(const char *folder, const struct record_type *type, stored_texts *texts);
/* NULL if there is none of that name. */
const struct buf *texts_find(const stored_texts *texts, const char *name);
