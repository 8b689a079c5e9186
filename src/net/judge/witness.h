/* Tells the run's log, and the summary of what was blocked, about each attempt. */
#pragma once

#include <sys/types.h>

#include "net/judge/blocked.h"
#include "net/judge/judge.h"

/* Who went where. */
struct trip {
    struct endpoint to;
    struct hostname host; /* empty if no name gave the address */
    pid_t pid;            /* the log's number for the process, or 0 */
    char program[PROGRAM_NAME_SIZE];
    bool is_private;
};

struct trip trip_for(const struct verdict *verdict);
/* `name` may be NULL. */
void trip_set_host(struct trip *trip, const char *name);

void witness_allowed(const struct trip *trip);
void witness_refused(struct blocked *blocked, const struct trip *trip, const struct refusal *why);
/* For any verdict but VERDICT_RELAY. */
void witness_failed(struct blocked *blocked, const struct trip *trip,
                    const struct verdict *verdict);
void witness_datagram(const struct trip *trip);
/* `error` is 0 or a negative errno. */
void witness_closed(const struct trip *trip, uint64_t sent, uint64_t received, int error);
/* `why` is NULL if the question was allowed. */
void witness_question(const char *name, uint16_t type, const struct refusal *why);
