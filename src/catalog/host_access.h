/* What of the host a workload must not be given: capabilities, paths, devices, sockets and
 * identities. Paths may start with "~/" or with "$RUN/", the user's runtime folder. Each table ends
 * with a zeroed row. */
#pragma once

#include <stdbool.h>

#include "catalog/credentials.h"

enum capability_risk {
    CAPABILITY_USUAL,     /* Pod Security's baseline allows it */
    CAPABILITY_EXTRA,     /* more than most need, but no way out by itself */
    CAPABILITY_DANGEROUS, /* a way out of the container, or past its network rules */
};

struct capability {
    const char *name; /* without "CAP_" */
    enum capability_risk risk;
    const char *allows;
};

/* In the order of the kernel's numbers. */
extern const struct capability capabilities[];
/* In any letter case, with or without "CAP_". NULL if there is none. */
const struct capability *capability_find(const char *name);

enum host_path_risk {
    HOST_PATH_HARMLESS, /* read-only, it and all in it are fine */
    HOST_PATH_WRITTEN,  /* a way out if it, a part of it or a parent can be written */
    HOST_PATH_WHOLE,    /* it or a parent is too much, even read-only; a part may be fine */
    HOST_PATH_ANY,      /* any part is too much, even read-only */
};

struct host_path {
    const char *path;
    enum host_path_risk risk;
    const char *what;
};

extern const struct host_path host_paths[];

/* Other names for one place. A "*" stands for one component. */
struct path_spelling {
    const char *from, *to;
};
extern const struct path_spelling path_spellings[];

/* Folders that hold keys wherever they lie: a CI user's home may be anywhere. */
struct key_folder {
    const char *name, *sign; /* a file that shows it to be in use */
};
extern const struct key_folder key_folders[];

/* The kinds of a pod's volume that the node fetches or attaches with its own network and identity.
 */
extern const struct credential node_volumes[];

/* Variables that name a container daemon. Ends with NULL. */
extern const char *const runtime_address_variables[];

/* Sockets that sign, type or start programs for the user; a row may be their folder. */
extern const struct credential agent_sockets[];
/* What a socket is, by its path or abstract "@name"; else NULL. */
const char *agent_of_socket(const char *path);
extern const struct credential agent_socket_names[]; /* its shell patterns */
/* True for a socket that only takes log lines or answers look-ups. */
bool socket_is_harmless(const char *path);

/* What a device gives away, or NULL if it is not known as a way out. */
const char *device_danger(const char *path);
extern const struct credential dangerous_devices[]; /* its shell patterns */

/* What a variable of this name holds, if it is a well-known identity; else NULL. */
const char *identity_of_variable(const char *name);
/* Variables that hold the path of a credential. */
extern const struct credential credential_path_variables[];
