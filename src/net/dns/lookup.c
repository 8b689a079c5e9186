#include "net/dns/lookup.h"

#include <stdio.h>
#include <stdlib.h>

#include "net/dns/resolv_conf.h"
#include "net/judge/witness.h"
#include "net/proxy/choice.h"

enum {
    /* Behind a proxy, the host's resolver may never answer for an outside name. */
    PROXY_PATIENCE_MS = 1500
};

struct lookup {
    struct lookups *lookups;
    struct dns_question question;
    lookup_done *done; /* NULL once answered */
    void *context;

    bool is_for_proxy;
    struct timer patience;
    size_t address_count;
    struct address first;
    const struct net_rule *denial; /* of a name that this one is an alias of */
};

static int family_of(const struct dns_question *question) {
    return question->type == DNS_TYPE_A      ? AF_INET
           : question->type == DNS_TYPE_AAAA ? AF_INET6
                                             : AF_UNSPEC;
}

/* A resolver tries "wiki" or "a.test" with each search domain until one works. */
static bool is_step_to_allowed(const struct judge *judge, const char *name, size_t short_length) {
    char other[(2 * HOSTNAME_MAX) + 2];
    struct refusal unused;
    snprintf(other, sizeof(other), "%.*s", (int)short_length, name);
    if (judge_question(judge, other, &unused))
        return true;
    VEC_EACH (domain, &resolv_conf_of_host()->search) {
        snprintf(other, sizeof(other), "%.*s.%s", (int)short_length, name, *domain);
        if (judge_question(judge, other, &unused))
            return true;
    }
    return false;
}

/* Programs that look the machine's own name up are not trying to leave. */
static void record_refusal(struct lookups *lookups, const struct dns_question *question,
                           const struct refusal *why) {
    const char *name = question->name.text;
    size_t short_length = resolv_conf_short_length(resolv_conf_of_host(), name);
    if (!name[0] || judge_is_own_name(lookups->judge, name))
        return;
    witness_question(name, question->type, why);
    if (why->cause == CAUSE_DENIED || !short_length ||
        !is_step_to_allowed(lookups->judge, name, short_length))
        blocked_add_question(lookups->blocked, name, short_length, why);
}

/* Returns false if the question is for the host's resolver. A refusal says "no such name", the one
 * code on which every client gives up at once. */
static bool answer_here(struct lookups *lookups, const struct dns_question *question,
                        struct buf *reply) {
    const char *name = question->name.text;
    if (hostname_within(name, "localhost")) {
        struct address loopback = address_loopback(family_of(question));
        if (family_of(question) != AF_UNSPEC)
            dns_reply_address(question, &loopback, reply);
        else
            dns_reply_code(question, DNS_OK, reply);
        return true;
    }
    struct address address;
    struct refusal why;
    bool is_reverse = dns_reverse_address(name, &address);
    bool is_allowed = judge_question(lookups->judge, name, &why);
    /* Reverse look-ups would list the machines of a private network. */
    if (is_allowed && is_reverse && address_class(&address) != CLASS_PUBLIC) {
        is_allowed = false;
        why = (struct refusal){CAUSE_CLASS, .class = address_class(&address)};
    }
    if (!is_allowed) {
        if (is_reverse)
            witness_question(name, question->type, &why);
        else
            record_refusal(lookups, question, &why);
        dns_reply_code(question, DNS_NO_SUCH_NAME, reply);
        return true;
    }
    /* These carry the keys with which a client would encrypt the server's name. */
    const struct net_policy *policy = lookups->judge->policy;
    if ((question->type != DNS_TYPE_HTTPS && question->type != DNS_TYPE_SVCB) ||
        (policy->mode != NET_ALLOWLIST && !rules_have_names(&policy->deny)))
        return false;
    witness_question(name, question->type, NULL);
    dns_reply_code(question, DNS_OK, reply);
    return true;
}

static void learn(void *context, const struct address *address, uint32_t ttl) {
    struct lookup *lookup = context;
    struct judge *judge = lookup->lookups->judge;
    if (lookup->address_count++ == 0) {
        lookup->first = *address;
        names_replace(&judge->names, lookup->question.name.text, address_family(address));
    }
    judge_learn(judge, lookup->question.name.text, address, ttl);
    lookup->is_for_proxy = lookup->is_for_proxy && judge_is_for_proxy(judge, address) &&
                           proxy_for(judge->policy, NULL, address, SOME_PORT);
}

static void check_alias(void *context, const char *name) {
    struct lookup *lookup = context;
    if (!lookup->denial)
        lookup->denial = rules_for_name(&lookup->lookups->judge->policy->deny, name, EVERY_PORT);
}

static void reply_with_stand_in(struct lookup *lookup, struct buf *reply) {
    const struct dns_question *question = &lookup->question;
    struct address address;
    if (lookup->address_count == 0 && family_of(question) == AF_INET6)
        dns_reply_code(question, DNS_OK, reply);
    else if (stand_ins_give(&lookup->lookups->judge->stand_ins, question->name.text,
                            lookup->address_count ? &lookup->first : NULL, family_of(question),
                            &address))
        dns_reply_address(question, &address, reply);
    else
        dns_reply_code(question, DNS_FAILED, reply);
}

/* `answer` is NULL if there was none. */
static void conclude(struct lookup *lookup, const void *answer, size_t size) {
    const struct dns_question *question = &lookup->question;
    AUTO_BUF struct buf reply = {0};
    dns_visit_aliases(answer, size, check_alias, lookup);
    if (lookup->denial) {
        record_refusal(lookup->lookups, question,
                       &(struct refusal){CAUSE_DENIED, .rule = lookup->denial});
        dns_reply_code(question, DNS_NO_SUCH_NAME, &reply);
    } else {
        witness_question(question->name.text, question->type, NULL);
        dns_reply_forward(question, answer, size, learn, lookup, &reply);
        bool is_unknown =
            dns_code_of(answer, size) != DNS_OK && proxy_may_resolve(question->name.text);
        if (lookup->is_for_proxy && (lookup->address_count > 0 || is_unknown))
            reply_with_stand_in(lookup, &reply);
    }
    lookup->done(lookup->context, &reply);
    lookup->done = NULL;
}

static void on_upstream(void *context, const void *answer, size_t size) {
    AUTO_FREE struct lookup *lookup = context;
    loop_cancel(lookup->lookups->upstream.loop, &lookup->patience);
    if (lookup->done)
        conclude(lookup, answer, size);
}

static void on_patience(struct timer *timer) {
    conclude(CONTAINER_OF(timer, struct lookup, patience), NULL, 0);
}

void lookup_start(struct lookups *lookups, const struct dns_question *question, lookup_done *done,
                  void *context) {
    AUTO_BUF struct buf reply = {0};
    if (answer_here(lookups, question, &reply)) {
        done(context, &reply);
        return;
    }
    const struct net_policy *policy = lookups->judge->policy;
    const char *name = question->name.text;
    struct lookup *lookup = xalloc(sizeof(*lookup));
    *lookup = (struct lookup){lookups,
                              *question,
                              done,
                              context,
                              .is_for_proxy = family_of(question) != AF_UNSPEC &&
                                              proxy_for(policy, name, NULL, SOME_PORT),
                              .patience.expired = on_patience};
    if (lookup->is_for_proxy && proxy_may_resolve(name) &&
        !rules_for_name(&policy->allow_private, name, SOME_PORT))
        loop_after(lookups->upstream.loop, &lookup->patience, PROXY_PATIENCE_MS);
    upstream_ask(&lookups->upstream, name, question->type, on_upstream, lookup);
}
