#include "sandbox/parent.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/fs.h"
#include "plan/terms.h"

const struct sockaddr_un parent_address = {AF_UNIX, "\0berm-parent"};

int parent_seal_terms(const struct plan *plan, const char *id) {
    AUTO_BUF struct buf text = {0};
    terms_write(plan, id, &text);
    AUTO_CLOSE int file = memfd_create("berm-terms", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int error = file < 0 ? -errno : write_all(file, text.data, text.size);
    if (error == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        error = -errno;
    return error < 0 ? error : take_fd(&file);
}

int parent_listen(void) {
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        bind(listener, (const struct sockaddr *)&parent_address, sizeof(parent_address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&listener);
}

int parent_send_terms(int channel, int terms) {
    return channel_send(channel, "", 1, &(struct channel_fds){{terms}, 1});
}

void parent_accept(int listener, int terms) {
    AUTO_CLOSE int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (caller >= 0)
        (void)parent_send_terms(caller, terms);
}
