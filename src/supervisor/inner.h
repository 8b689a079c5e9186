/* What the supervisor does about sandboxes that the command tries to start. */
#pragma once

#include "base/notified.h"
#include "net/caller.h"

/* Zero is a run in which nothing was tried. */
struct inner {
    bool refused;
    char program[PROGRAM_NAME_SIZE]; /* the first that was refused a user namespace */
};

void inner_refuse_namespace(struct inner *inner, const struct notified *call);
/* For when the command has ended. */
void inner_report(const struct inner *inner);
