/* Reads what a thread that waits in execve is about to start. */
#pragma once

#include "audit/table.h"
#include "base/buf.h"
#include "base/notified.h"

/* Zero is empty; it can be used again for the next call. */
struct exec_call {
    struct buf path;  /* absolute, unless the thread's folder could not be read */
    struct buf words; /* each with its NUL */
    const char **argv;
    size_t room, missing; /* `missing`: arguments that were left unread */
    struct table found;   /* paths that were programs once, and are not looked up again */
};

/* The sandbox's root folder, as that thread has it. */
int exec_call_root(const struct notified *call);

/* -ENOENT only if the call is sure to fail, as most of a search along PATH do. Another negative
 * errno if the thread's memory cannot be read. `root` may be negative. */
int exec_call_read(const struct notified *call, int root, struct exec_call *exec);
void exec_call_free(struct exec_call *exec);
