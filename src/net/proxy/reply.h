/* The reply to a plain request that went to the host's proxy with the login. */
#pragma once

#include "net/relay/flow.h"

/* Gives `flow` an allowance, unless the reply is an error. That is passed on without its body, and
 * ends the flow: a proxy's error page may quote the request's headers. */
void reply_pass(struct flow *flow);
