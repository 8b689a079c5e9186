/* The sandbox's name server, over UDP and TCP. */
#pragma once

#include "net/dns/lookup.h"
#include "net/net.h"

enum {
    DNS_STREAMS_MAX = 64
};

struct dns {
    struct loop *loop;
    const struct net_inside *inside;
    struct lookups lookups;

    struct watch datagrams, listener;
    struct list streams;
};

/* The caller fills in the first three fields. Takes a UDP socket, since clients use that
 * unannounced. */
int dns_start(struct dns *dns, int socket);
/* Starts TCP, if it is not running. */
void dns_listen_for_streams(struct dns *dns);
void dns_close(struct dns *dns);
