#include "sandbox/listener.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/mem.h"
#include "sandbox/seccomp/programs.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS /* from Linux 6.6 */
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

static void on_notification(struct watch *watch, uint32_t events) {
    struct listener *listener = CONTAINER_OF(watch, struct listener, watch);
    if (!(events & EPOLLIN)) {
        if (events & EPOLLHUP) /* the last process has gone */
            loop_watch(listener->loop, watch, 0);
        return;
    }
    struct seccomp_notif notice = {0};
    if (ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return;
    bool wide = notice.data.arch & __AUDIT_ARCH_64BIT;
    struct notified call = {watch->fd, notice.id, (pid_t)notice.pid, .pointer_size = wide ? 8 : 4};
    for (size_t i = 0; i < COUNT(call.args); i++)
        call.args[i] = wide ? notice.data.args[i] : (uint32_t)notice.data.args[i];
    for (const struct reported_number *row = reported_numbers; row->kind; row++)
        if (row->abi == notice.data.arch && row->number == notice.data.nr)
            call.kind = row->kind;
    listener->heard(listener, &call);
}

int listener_start(struct listener *listener, struct loop *loop, int fd) {
    listener->loop = loop;
    listener->watch = (struct watch){.fd = fd, .ready = on_notification};
    if (fd < 0)
        return 0;
    /* Hands the caller's CPU straight over, which also narrows the window for EINTR. */
    (void)ioctl(fd, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return loop_watch_promptly(loop, &listener->watch);
}

void listener_close(struct listener *listener) {
    if (listener->loop)
        loop_drop(listener->loop, &listener->watch);
}
