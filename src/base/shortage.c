#include "base/shortage.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/mem.h"

static const struct {
    int error;
    bool hides_files;
    const char *fix;
} causes[] = {
    {EMFILE, true, "raise the limit on open files (ulimit -n)"},
    {ENFILE, true, "close some programs, or raise fs.file-max"},
    {ENOMEM, true, "free some memory"},
    {EIO, false, "check the disk"},
    {ENOSPC, false, "free some space"},
    {EDQUOT, false, "free some space"},
    {EAGAIN, false, "raise the limit on processes (ulimit -u)"},
};

static atomic_uint count;
static atomic_int latest;

int shortage_note(int result) {
    ARRAY_EACH (cause, causes)
        if (result == -cause->error && cause->hides_files) {
            latest = result;
            count++;
        }
    return result;
}

int shortage_watch(int result) {
    if (result < 0)
        shortage_note(-errno);
    return result;
}

unsigned shortage_mark(void) {
    return count;
}

int shortage_since(unsigned mark) {
    return count == mark ? 0 : latest;
}

const char *shortage_fix(int error) {
    ARRAY_EACH (cause, causes)
        if (error == -cause->error)
            return cause->fix;
    return "mend that";
}
