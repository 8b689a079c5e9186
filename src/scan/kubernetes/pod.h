/* A pod's spec, and the parts of one that custom resources borrow. */
#pragma once

#include "scan/reading.h"

/* `holder` is the pod or the template whose `metadata` goes with the spec. */
/* A key that is still a placeholder could become any setting. */
void read_unrendered_keys(struct reading *reading, const struct node *node);
void read_pod(struct reading *reading, const struct node *spec, const struct node *holder,
              const char *space);

void read_host_namespaces(struct reading *reading, const struct node *spec);
void read_security_context(struct reading *reading, const struct node *context, bool own_users);
void read_container_env(struct reading *reading, const struct node *container);
void read_host_path(struct reading *reading, const struct node *path, const char *target,
                    bool read_only);
void read_pod_account(struct reading *reading, const struct node *spec, const char *space);
