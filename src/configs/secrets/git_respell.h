/* Prepares a git config for the search for secrets. */
#pragma once

#include "base/buf.h"
#include "configs/secrets/table.h"

/* Copies a git config, with each setting that holds a secret respelled on one line of its own:
 * git lets a value run over lines and quotes in ways that the scan could not follow. */
void respell_git_secrets(const char *text, const struct syntax *syntax, struct buf *out);
