/* What the supervisor does about sandboxes that the command tries to start. */
#pragma once

#include "base/notified.h"
#include "net/intercept/caller.h"
#include "sandbox/sandbox.h"

struct inner {
    const struct plan *plan;
    const char *id;
    struct sandbox *sandbox;
    int terms, network; /* 0 until a berm inside has asked */
    bool refused;
    char program[PROGRAM_NAME_SIZE]; /* the first that was refused a user namespace */
};

/* Answers one of CALLS_NEW_USERS or CALLS_PARENT. */
void inner_hear(struct inner *inner, const struct notified *call);
/* For when the command has ended. */
void inner_end(struct inner *inner);
