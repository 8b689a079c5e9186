#include "supervisor/inner.h"

#include <errno.h>

#include "base/diag.h"

void inner_refuse_namespace(struct inner *inner, const struct notified *call) {
    if (!inner->refused)
        caller_program(call->thread, inner->program);
    inner->refused = true;
    notified_return(call, -EPERM);
}

void inner_report(const struct inner *inner) {
    if (inner->refused)
        notice("blocked %s from making a user namespace, as a sandbox of its own needs\n"
               "to allow it: --allow-nested",
               *inner->program ? shown(inner->program) : "a program");
}
