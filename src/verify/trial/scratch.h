/* The scratch repository, which stands in for the project during a trial. It is made without git,
 * and holds only what git needs to accept it. */
#pragma once

#include "verify/trial/launcher.h"

/* Adds the sockets and secrets of the real project, which its stand-in lacks. */
void scratch_survey_project(struct brief *brief);

/* Makes the repository at `brief->scratch`, with the files and the probe. Returns a negative
 * errno. */
int scratch_make(const struct brief *brief, const settings_files *files);
/* A launcher may show a path only if it exists. This adds empty stand-ins for the top folders of
 * the real one, and for each path that `script` names. Returns one that is a link there, or NULL.
 */
const char *scratch_mirror(const struct brief *brief, const char *script);
const char *scratch_probe(const struct brief *brief);
/* Gives the copy of berm.yaml the trust that the project's own has. */
void scratch_lend_trust(const struct brief *brief);
/* Removes what a berm, as the launcher, has stored about the repository. */
void scratch_forget(const struct brief *brief);
