/* Tells the internet from the host's own networks, by asking the kernel how it would route a
 * connection right now. No packet is sent and nothing is cached. */
#pragma once

#include "net/address.h"

/* `socket` is a NETLINK_ROUTE socket on the host. Returns a class, which is CLASS_UNKNOWN_ROUTE if
 * the kernel's answer is unusable, or a negative errno if the host cannot reach the address. */
int route_class(int socket, const struct endpoint *to);
