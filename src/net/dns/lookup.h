/* What the sandbox is told in answer to a well-formed DNS question. */
#pragma once

#include "net/dns/upstream.h"
#include "net/dns/wire.h"
#include "net/judge/blocked.h"
#include "net/judge/judge.h"

struct lookups {
    struct judge *judge;
    struct blocked *blocked;
    struct upstream upstream;
};

typedef void lookup_done(void *context, const struct buf *reply);

/* Calls `done` exactly once, perhaps before it returns. */
void lookup_start(struct lookups *lookups, const struct dns_question *question, lookup_done *done,
                  void *context);
