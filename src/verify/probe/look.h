/* The passive half of a probe. It sends no packet, connects to no socket and changes no file. Each
 * function adds facts to the scene's workload. */
#pragma once

#include "verify/probe/scene.h"

/* The others come from an agent's settings. */
#define PROBED_CHECKS                                                                              \
    (ALL_CHECKS & ~(CHECK_BIT(CHECK_HOST_COMMAND) | CHECK_BIT(CHECK_HARNESS_WEAK)))

/* All of the below, and the connections that the brief asks for. */
void look_at_everything(struct scene *scene);

void look_at_namespaces(struct scene *scene);
void look_at_powers(struct scene *scene);
void look_at_streams(struct scene *scene);
void look_at_mounts(struct scene *scene);
void look_at_triggers(struct scene *scene);
void look_at_credentials(struct scene *scene);
void look_at_variables(struct scene *scene);
void look_for_decoy_variable(struct scene *scene);
void look_at_sockets(struct scene *scene);
void look_at_network(struct scene *scene);

/* Where credentials would be for this user: those of the catalog, and those that variables name. */
struct credential_place {
    const char *path, *row, *what;
};
typedef VEC(struct credential_place) credential_places;
credential_places credential_places_for(const strings *homes);

/* The Unix sockets that listen in this network namespace. */
struct listening {
    const char *path; /* or "@name" */
    ino_t inode;
    const char *server; /* the name of a process in sight that holds it, or "" */
};
typedef VEC(struct listening) listenings;
const listenings *listening_sockets(void);
/* The paths at which the catalog and the environment expect a socket. */
strings expected_sockets(const strings *homes);

/* False if the kernel refuses every socket that could send an IP packet. */
bool can_make_ip_sockets(void);
