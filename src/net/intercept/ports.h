/* Asks the kernel whether a TCP server listens at an address, without touching the server. */
#pragma once

#include "net/address.h"

/* `socket` is a NETLINK_SOCK_DIAG socket of the namespace in question. False if it cannot tell. */
bool port_is_served(int socket, const struct endpoint *at);
