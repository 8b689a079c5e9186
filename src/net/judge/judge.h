/* Decides where a connection may go, and whether a name may be asked about. */
#pragma once

#include "net/dns/names.h"
#include "net/hostname.h"
#include "net/judge/refusal.h"
#include "net/proxy/stand_ins.h"
#include "net/rules.h"

enum {
    OWN_NAME_ADDRESSES_MAX = 4
};

struct judge {
    const struct net_policy *policy;
    bool is_loaded; /* the rest is filled in on first use */
    int route_socket;
    struct names names;
    struct stand_ins stand_ins;
    struct hostname own_name;
    struct address own_name_addresses[OWN_NAME_ADDRESSES_MAX];
    size_t own_name_address_count;
};

/* What the client's bytes must show. */
enum screening {
    SCREEN_NOTHING,
    SCREEN_NOT_DENIED, /* that they name no denied host */
    SCREEN_LISTED,     /* that they name only allowed ones: nothing but a name opened the address */
};

struct verdict {
    enum {
        VERDICT_REFUSE,
        VERDICT_UNREACHABLE, /* allowed, but the host has no route either */
        VERDICT_INSIDE,      /* the sandbox talks to itself */
        VERDICT_RELAY,
    } action;
    struct refusal refusal; /* its class is set for every action */
    int error;              /* what connect() gives, for the first two */
    const char *name;       /* that counted, or NULL. Valid until the next DNS answer */

    /* VERDICT_RELAY */
    struct endpoint to; /* what a stand-in stands for, if that is known */
    bool inside_first;  /* relay only if no server of the sandbox's own listens there */
    enum screening screening;
    const struct net_rule *shared_with; /* denies another name of this address */
    const struct net_proxy *proxy;
    bool is_stand_in;
};

void judge_init(struct judge *judge, const struct net_policy *policy);
void judge_load(struct judge *judge);
void judge_free(struct judge *judge);

struct verdict judge_connection(struct judge *judge, const struct endpoint *to);
/* Whether a screened connection may ask for `host`, a checked name or an address. */
bool judge_server_name(const struct judge *judge, const struct endpoint *to,
                       enum screening screening, const char *host, struct refusal *refusal);
/* Whether a question about `name` may go to the host's resolver. */
bool judge_question(const struct judge *judge, const char *name, struct refusal *refusal);
/* Records an answer of the host's resolver to a question about exactly `name`. */
void judge_learn(struct judge *judge, const char *name, const struct address *address,
                 uint32_t ttl);
/* Whether a name with this address may be left to the host's proxy. */
bool judge_is_for_proxy(struct judge *judge, const struct address *address);

bool judge_is_own_name(struct judge *judge, const char *name);
