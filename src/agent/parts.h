/* The three things that berm moves in and out of a store. All need the store's lock, and return a
 * negative errno. */
#pragma once

#include "agent/store.h"

/* Brings the copies of the user's settings up to date, keeping the agent's own edits. */
int copies_refresh(const struct plan *plan);

/* Copies the files that lie directly in home there, and notes in `run` what they were. */
int home_files_give(const struct plan *plan, const char *run, const char *home);
/* Stores what a run has made of them, beside what other runs have stored meanwhile. */
int home_files_take(const struct plan *plan, const char *run, const char *home);
/* After that, so that it is not done twice. */
int home_files_forget(const char *run);

/* Makes the store's login and the shared one agree. While a run goes on, a file that is missing may
 * only be about to be replaced, so it is no logout. If the login is new to this workspace, `*from`
 * becomes the workspace that made it, in owned memory. */
int login_share(const struct plan *plan, bool running, char **from);
