/* The command can leave folders that their owner may neither read nor move. */
#pragma once

#include <sys/types.h>

/* Enters a user namespace in which berm has every right over the user's own files, and no new one
 * over anyone else's. There is no way back, so no sandbox for a command is made afterwards. Without
 * namespaces it does nothing, and such folders are held. */
void claim_own_files(void);

/* For a fork that has claimed them: it must not go on changing files once berm is killed. */
void die_with(pid_t parent);
