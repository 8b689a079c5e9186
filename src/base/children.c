#include "base/children.h"

#include <signal.h>

static bool were_ignored;

void children_claim(void) {
    were_ignored = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
}

bool children_were_ignored(void) {
    return were_ignored;
}

void children_restore(void) {
    if (were_ignored)
        (void)signal(SIGCHLD, SIG_IGN);
}
