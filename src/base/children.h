/* SIGCHLD stays ignored across exec, and the kernel then reaps children unseen: waitpid fails, and
 * a child's pid may be another process's by the time berm signals it. */
#pragma once

#include <stdbool.h>

/* Undoes that for berm. main calls it before any fork. */
void children_claim(void);
/* The command must start as it would have without berm. */
bool children_were_ignored(void);
/* For a process that is about to exec the command. */
void children_restore(void);
