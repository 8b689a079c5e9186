/* Why something failed with `error` on this host, and the fix: the further lines of a message. */
#pragma once

const char *diagnose_namespaces(int error);
const char *diagnose_mount(int error);
const char *diagnose_proc(int error);
/* For a state folder that cannot hold layers. */
const char *diagnose_state(void);
