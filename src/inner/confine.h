/* What an inner berm can take from its command without a sandbox of its own. */
#pragma once

#include <stdbool.h>

/* True if the command can be kept from tracing the outer run's other processes, and so from their
 * variables and sockets. */
bool confine_keeps_apart(void);
/* True if it can be kept from signalling them too, the inner berm among them, and if berm can find
 * all of its processes. */
bool confine_guards_berm(void);

/* In the command's process. Returns a negative errno. */
int confine_command(bool offline);
