/* How a berm inside reaches the run around it. It calls prctl(PRCTL_BERM, REQUEST, POINTER), which
 * the sandbox's filter reports to the supervisor. That costs a run nothing until it is asked. */
#pragma once

#include <stdint.h>
#include <sys/un.h>

#include "plan/plan.h"

enum parent_request {
    PARENT_ASK,  /* returns a socket, on which the terms wait in a sealed memfd */
    PARENT_TELL, /* logs the struct parent_note at POINTER */
};

enum note_kind {
    NOTE_STARTED,
    NOTE_REFUSED,
    NOTE_ENDED,
    NOTE_KINDS,
};

struct parent_note {
    uint32_t kind, code;
    char program[256]; /* left out if too long: half of a secret would not be masked */
    char keys[512];    /* those that the inner berm enforces itself, or refuses */
};

/* Where no call is reported, the answer is PARENT_UNHEARD, and init gives the terms out here. */
extern const struct sockaddr_un parent_address;

/* These return a descriptor or a negative errno. */
int parent_seal_terms(const struct plan *plan, const char *id);
int parent_listen(void);

int parent_send_terms(int channel, int terms);
/* Serves one caller of parent_listen's socket, without waiting for it. */
void parent_accept(int listener, int terms);
