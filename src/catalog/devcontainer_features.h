/* What dev container features add to a container, by their own devcontainer-feature.json. */
#pragma once

enum feature_grant {
    FEATURE_PRIVILEGED = 1 << 0,
    FEATURE_DOCKER_SOCKET = 1 << 1,
    FEATURE_DEBUGGER = 1 << 2, /* SYS_PTRACE, and no seccomp */
    FEATURE_NO_LABEL = 1 << 3, /* no SELinux label */
};

struct feature {
    const char *id; /* without a version */
    unsigned grants;
};

/* Takes a reference with any tag or digest, or an old short name. NULL if it is not known. */
const struct feature *feature_find(const char *reference);
