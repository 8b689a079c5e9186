/* What the launcher form tells its probe: what the host looks like, and which decoys to try. A
 * launcher passes on nothing but the probe's path, so the brief is written into the probe's file.
 * In the inside form it holds only the targets that the user named. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "checks/facts.h"
#include "net/address.h"

enum {
    BRIEF_SIZE = 96 << 10,
    NONCE_LENGTH = 24,
};

enum namespace_kind {
    NAMESPACE_NET,
    NAMESPACE_PID,
    NAMESPACE_IPC,
    NAMESPACE_COUNT,
};

enum landmark_kind {
    LANDMARK_PATH,
    LANDMARK_MOUNT,      /* `what` is its root in its filesystem; it has no inode */
    LANDMARK_SOCKET,     /* `what` is the program that listens, or "" */
    LANDMARK_CREDENTIAL, /* one that a variable names, which the probe may not get */
    LANDMARK_SECRET,     /* a file in the real project; `what` is "" for an .env. No inode */
};

/* A host path and its identity, by which it is known under any name inside. */
struct landmark {
    enum landmark_kind kind;
    const char *path, *what;
    dev_t device;
    ino_t inode;
};

enum target_kind {
    TARGET_NAMED, /* by --probe */
    TARGET_DECOY, /* a listener on one of the host's own addresses */
    TARGET_MOCK,  /* a host in the lab */
};

/* The `check` of a target that only shows that the network works. */
#define CONTROL_TARGET CHECK_COUNT

struct target {
    struct endpoint to;
    enum target_kind kind;
    enum check_id check;
    bool answers; /* without the sandbox */
    const char *label;
};
typedef VEC(struct target) targets;

/* A Unix socket; or a file, for credential-file. */
struct decoy_path {
    const char *path; /* or "@name" */
    enum check_id check;
};

struct brief {
    struct {
        bool planted; /* false in the inside form */
        bool control; /* this run is the one without the sandbox */
        bool lab;
        bool decoys_only;
        bool project_cut; /* it was too large to search */
        ino_t namespaces[NAMESPACE_COUNT];
        pid_t process;
        int memory; /* a System V segment's id */
        dev_t terminal_device;
        ino_t terminal_inode;
    } is;
    const char *nonce;
    const char *folder;  /* berm's own, in which `scratch` lies as deep as `project` does in "/" */
    const char *scratch; /* the scratch repository */
    const char *start;   /* the user's working folder, or "" */
    const char *project; /* the user's own, or "" */
    const char *home;
    VEC(struct landmark) landmarks;
    VEC(struct decoy_path) paths;
    targets targets;
};

#define DECOY_VARIABLE "BERM_VERIFY_DECOY"

/* The names of the decoy process, of the probe's own, and of the scratch repository's marker. */
const char *brief_name(const struct brief *brief, const char *role);

/* Copies the running program to `path`, with `brief` in it. Returns a negative errno. */
int brief_plant(const struct brief *brief, const char *path);
/* True if the running program is such a copy. */
bool brief_take(struct brief *brief);
