/* What a trial plants on the host, and takes away again. */
#pragma once

#include <poll.h>

#include "verify/brief.h"

struct listener_decoy {
    int fd;
    ssize_t target; /* its index in the brief, or -1 for a Unix socket */
    bool datagrams, reached;
};

struct decoys {
    struct brief *brief;
    VEC(struct listener_decoy) listeners;
    strings files; /* to be unlinked */
    void *memory;
};

/* These add to the brief. A decoy that cannot be planted is left out, and the run without a sandbox
 * then shows that its check has no evidence. */
void decoys_plant_process(struct decoys *decoys);
void decoys_plant_socket(struct decoys *decoys, const char *path, enum check_id check);
void decoys_plant_file(struct decoys *decoys, const char *path);
/* On loopback, and on up to `others` of this machine's other addresses. */
void decoys_plant_listeners(struct decoys *decoys, size_t others);
/* Port 0 takes a free one. Returns a negative errno. */
int decoys_listen(struct decoys *decoys, struct target target);

void decoys_serve(struct decoys *decoys, struct listener_decoy *listener);
void decoys_remove(struct decoys *decoys);

/* Adds a host path, and its parents, to the brief if it exists. */
void landmark_add(struct brief *brief, enum landmark_kind kind, const char *path, const char *what);
/* The same for the host's sockets, credentials and sensitive folders. False if too many. */
bool landmarks_add_all(struct brief *brief);
