/* The run that this berm was started in, if there is one. */
#pragma once

#include "plan/terms.h"
#include "sandbox/parent.h"

/* NULL unless the kernel vouches for it. On the host that takes one system call, once. */
const struct terms *outer_run(void);

/* Adds an event to its log. `program` may be NULL. */
void outer_tell(enum note_kind kind, const char *program, const strings *key_names, int code);
