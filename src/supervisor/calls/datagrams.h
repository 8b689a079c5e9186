/* Logs a datagram that sendto() addresses to the outside. The sandbox's routes refuse it whatever
 * is seen here. */
#pragma once

#include "base/notified.h"

/* Answers the call. */
void datagrams_hear(const struct notified *call);
