/* Everything that a run will do, as plain data. `berm explain` prints it; the sandbox builds it. */
#pragma once

#include "configs/project.h"
#include "limits/limits.h"
#include "net/rules.h"
#include "plan/agent.h"
#include "plan/view/caches.h"
#include "plan/view/view.h"
#include "policy/policy.h"

/* Who the command runs as, inside and outside alike. */
struct identity {
    uid_t uid;
    gid_t gid;
    bool switched; /* root started berm, and the command is someone else */
    const char *name;
    const char *why;
};

struct plan_secret {
    const char *name;
    const char *value;
};
typedef VEC(struct plan_secret) plan_secrets;

struct survey;

struct plan {
    const struct places *places;
    const struct policy *policy;
    const char *workspace;
    const char *project;    /* the git work tree around the workspace, or the workspace */
    const char *git_dir;    /* the workspace's, which holds its index; or NULL */
    const char *common_dir; /* the one that holds its objects and refs; or NULL */
    bool live;              /* writes reach the workspace at once */
    bool nests;             /* --allow-nested */
    bool in_loop;           /* `berm loop` reports on the session itself */
    const char *cwd;
    const char *home; /* inside; free of links */
    struct identity identity;
    int landlock;      /* the ABI in use; 0 for none */
    unsigned reported; /* the calls that the supervisor hears of: CALLS_CONNECT and the like */

    struct view view;
    strings host_mounts;
    struct cache_plan caches;
    struct agent_plan agent;
    struct projection projection;
    struct redactor redactor;
    size_t bytes_checked; /* for secrets; bounds what a hostile workspace can make berm hold */
    VEC(struct survey *) surveys; /* the workspace's, then the grants' */

    strings environment; /* NAME=VALUE */
    plan_secrets secrets;
    struct net_policy net;
    struct limits limits;

    const char *untested; /* why the self-test, which was due, could not start; or NULL */
    strings notices;      /* said before the command starts */
    strings remarks;      /* only for `berm explain` */
};

enum {
    LANDLOCK_LEAST = 2,   /* earlier ones forbid moving a file between folders */
    LANDLOCK_SOCKETS = 9, /* can refuse to connect to the host's Unix sockets */
};

enum plan_purpose {
    PLAN_TO_RUN,
    PLAN_TO_INSPECT, /* searches the workspace in full */
};

/* Calls fail(). */
int plan_make(const struct places *places, const struct policy *policy, enum plan_purpose purpose,
              struct plan *plan);

/* Stores what was learnt about the workspace. `told` means that the notices were shown. */
int plan_remember(const struct plan *plan, bool told);

/* A line for each limit: its name, its value and what enforces it. */
strings plan_limits_in_words(const struct plan *plan);

/* How far the search for secrets in the workspace went, in words. */
const char *plan_search_summary(const struct plan *plan);
