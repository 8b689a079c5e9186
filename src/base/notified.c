#include "base/notified.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    USUAL_PATH_MAX = 256
};

static bool answer(const struct notified *call, int result, unsigned flags) {
    struct seccomp_notif_resp response = {.id = call->id,
                                          .val = result > 0 ? result : 0,
                                          .error = result < 0 ? result : 0,
                                          .flags = flags};
    return TEMP_FAILURE_RETRY(ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response)) == 0;
}

bool notified_go_on(const struct notified *call) {
    return answer(call, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

bool notified_return(const struct notified *call, int result) {
    return answer(call, result, 0);
}

bool notified_waits(const struct notified *call) {
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0 || errno == EINTR;
}

ssize_t notified_read(const struct notified *call, uint64_t pointer, void *out, size_t size) {
    struct iovec here = {out, size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into another process */
    struct iovec there = {(void *)(uintptr_t)pointer, size};
    ssize_t got = process_vm_readv(call->thread, &here, 1, &there, 1, 0);
    return got < 0 ? -errno : got;
}

int notified_read_path(const struct notified *call, uint64_t pointer, char out[PATH_MAX]) {
    for (size_t size = USUAL_PATH_MAX;; size = PATH_MAX) {
        ssize_t got = notified_read(call, pointer, out, size);
        if (got < 0)
            return (int)got;
        if (memchr(out, '\0', (size_t)got))
            return 0;
        if (size == PATH_MAX)
            return -ENAMETOOLONG;
    }
}
