/* Logs each program that the sandbox starts. */
#pragma once

#include "base/loop.h"
#include "base/notified.h"

struct programs_setup {
    struct loop *loop;
    pid_t init;
    bool one_root; /* no process inside can change its root folder */
    /* What `word` is, if it is the path of a credential that the sandbox hides; else NULL. */
    const char *(*hidden_credential)(const char *word);
};

void programs_begin(const struct programs_setup *setup);
/* berm is about to start this. Until then the process is a copy of berm, whose memory is closed to
 * everyone. `entered`: for `berm exec`, whose programs are logged and not judged. */
void programs_expect(const char *path, const char *const *argv, bool entered);
/* Answers the call. */
void programs_hear(const struct notified *call);

struct program_counts {
    uint64_t started, missed;
};
struct program_counts programs_end(void);
