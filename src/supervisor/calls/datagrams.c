#include "supervisor/calls/datagrams.h"

#include "audit/events.h"
#include "net/inside.h"
#include "net/intercept/caller.h"
#include "net/judge/witness.h"

static bool leads_outside(const struct notified *call, struct endpoint *to) {
    struct notified as_connect = *call;
    as_connect.args[1] = call->args[4];
    as_connect.args[2] = call->args[5];
    if (caller_destination(&as_connect, to) < 0 || address_class(&to->address) == CLASS_LOOPBACK ||
        address_is_unspecified(&to->address) || inside_owns(&to->address))
        return false;
    AUTO_CLOSE int socket = caller_descriptor(call->thread, (int)call->args[0]);
    return socket < 0 || caller_socket(socket).kind == SOCKET_DATAGRAM;
}

void datagrams_hear(const struct notified *call) {
    struct trip trip = {0};
    bool outside = leads_outside(call, &trip.to);
    if (outside) {
        trip.pid = audit_pid(call->thread);
        caller_program(call->thread, trip.program);
    }
    if (notified_go_on(call) && outside)
        witness_datagram(&trip);
}
