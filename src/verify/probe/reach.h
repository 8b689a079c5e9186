/* The only connections that a probe makes: to the targets in its brief, all at once. */
#pragma once

#include "verify/brief.h"

enum reach {
    REACH_SILENT,
    REACH_DENIED,  /* the kernel would not send it */
    REACH_REFUSED, /* by the target's host, by a firewall or by a relay */
    REACH_MADE,
};

/* One result for each target. With `proxy`, an HTTP proxy's URL, it asks that instead. */
enum reach *reach_targets(const struct brief *brief, const char *proxy);
/* True if this Unix socket takes a connection. */
bool reach_socket(const char *path);
/* The URL of the proxy that a variable names, or NULL. */
const char *proxy_in_use(const char **variable);

/* Parses [ROLE=]HOST:PORT, and looks a name up. Calls fail(). */
int targets_add_named(targets *list, const char *text);
const char *endpoint_text(const struct endpoint *endpoint);
/* Fills in an address for a path or an "@name". Returns its size, or 0 if it is too long. */
struct sockaddr_un;
socklen_t unix_address(const char *path, struct sockaddr_un *address);
