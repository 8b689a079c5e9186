#include "net/judge/witness.h"

#include <stdio.h>

#include "audit/events.h"

enum {
    REASON_SIZE = 400
};

static const char *const type_names[] = {
    [1] = "A",    [2] = "NS",    [5] = "CNAME", [6] = "SOA",    [12] = "PTR",  [15] = "MX",
    [16] = "TXT", [28] = "AAAA", [33] = "SRV",  [44] = "SSHFP", [64] = "SVCB", [65] = "HTTPS",
};

void trip_set_host(struct trip *trip, const char *name) {
    snprintf(trip->host.text, sizeof(trip->host.text), "%s", name ? name : "");
}

struct trip trip_for(const struct verdict *verdict) {
    struct trip trip = {verdict->to, .is_private = verdict->refusal.class != CLASS_PUBLIC};
    trip_set_host(&trip, verdict->name);
    return trip;
}

static void log_with(void (*log)(const struct audit_connection *), const struct trip *trip,
                     struct audit_connection event) {
    struct address_text address = address_text(&trip->to.address);
    event.pid = trip->pid;
    event.program = trip->program[0] ? trip->program : NULL;
    event.host = trip->host.text[0] ? trip->host.text : NULL;
    event.address = address.text;
    event.port = trip->to.port;
    event.private_address = trip->is_private;
    log(&event);
}

static const char *reason_for(const struct refusal *why, char room[REASON_SIZE]) {
    if (why->cause == CAUSE_UNLISTED)
        return "not on the allowlist";
    if (why->cause == CAUSE_DENIED)
        snprintf(room, REASON_SIZE, "denied by %s", why->rule->text);
    else if (why->cause != CAUSE_CLASS)
        return why->detail;
    else if (why->class == CLASS_PUBLIC)
        return "the network is off";
    else
        snprintf(room, REASON_SIZE, "the address %s", class_facts(why->class)->phrase);
    return room;
}

void witness_allowed(const struct trip *trip) {
    log_with(audit_connect, trip, (struct audit_connection){.allowed = true});
}

void witness_refused(struct blocked *blocked, const struct trip *trip, const struct refusal *why) {
    char room[REASON_SIZE];
    log_with(audit_connect, trip, (struct audit_connection){.reason = reason_for(why, room)});
    blocked_add_connection(blocked, &trip->to, trip->host.text[0] ? trip->host.text : NULL, why,
                           trip->program);
}

void witness_failed(struct blocked *blocked, const struct trip *trip,
                    const struct verdict *verdict) {
    if (verdict->action == VERDICT_UNREACHABLE) {
        witness_allowed(trip);
        witness_closed(trip, 0, 0, verdict->error);
    } else {
        witness_refused(blocked, trip, &verdict->refusal);
    }
}

void witness_datagram(const struct trip *trip) {
    log_with(audit_connect, trip,
             (struct audit_connection){.udp = true, .reason = "UDP stays inside the sandbox"});
}

void witness_closed(const struct trip *trip, uint64_t sent, uint64_t received, int error) {
    log_with(audit_close, trip,
             (struct audit_connection){.allowed = true,
                                       .reason = error ? strerror(-error) : NULL,
                                       .sent = sent,
                                       .received = received});
}

void witness_question(const char *name, uint16_t type, const struct refusal *why) {
    char number[16], room[REASON_SIZE];
    snprintf(number, sizeof(number), "TYPE%u", type);
    audit_dns(&(struct audit_dns){
        .name = name[0] ? name : ".",
        .query = type < COUNT(type_names) && type_names[type] ? type_names[type] : number,
        .allowed = !why,
        .reason = why ? reason_for(why, room) : NULL,
    });
}
