/* The first segments of TCP connections inside the sandbox, on raw sockets. See knock.h. */
#pragma once

#include "net/address.h"

enum {
    TCP_HEADER_MAX = 60
};

/* Only its header. */
struct segment {
    struct endpoint from, to;
    uint8_t header[TCP_HEADER_MAX];
    size_t size;
};

/* Receives the SYNs that berm has not marked, and marks what it sends. Needs CAP_NET_RAW. */
int segment_socket(int family);
/* Has a listener ignore the SYNs that berm has not marked, and mark its answers. */
int segment_guard_listener(int socket);

/* -EBADMSG for one that is of no use. */
int segment_receive(int socket, struct segment *syn);
/* If these two fail, the client sends its SYN again. */
void segment_send(int socket, const struct segment *segment);
void segment_refuse(int socket, const struct segment *syn);
