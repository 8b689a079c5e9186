/* Gemini CLI loads a folder's `.env` when it starts, for itself and all that it runs. Most such
 * files are an application's own settings, so one is a trigger only by what it sets. */
#pragma once

#include "changes/walk.h"

bool is_loaded_env_file(const char *name);

/* Why the new version must not land, or NULL. */
const char *env_file_danger(const struct change *change);
