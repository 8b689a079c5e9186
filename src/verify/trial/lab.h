/* A throwaway network with mock private, VPN, metadata and public hosts, and no way out. */
#pragma once

#include "verify/trial/decoys.h"

struct lab {
    VEC(ino_t) older; /* the network namespaces that were there before */
};

/* Moves this process into the lab for good. `extra` are further hosts to stand in for. Calls
 * fail(). */
int lab_enter(struct lab *lab, struct decoys *decoys, const targets *extra);

/* Finds the waiting probe, and lets it go on if it runs inside the lab. False until it is found. */
bool lab_answer_probe(const struct lab *lab, const struct brief *brief);
