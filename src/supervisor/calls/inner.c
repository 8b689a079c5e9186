#include "supervisor/calls/inner.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "audit/events.h"
#include "audit/log/fields.h"
#include "audit/log/fold.h"
#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/errand.h"
#include "sandbox/parent.h"

struct pairing {
    int network;
    int ends[2];
};

static int network_of(void *socket) {
    int network = ioctl(*(int *)socket, SIOCGSKNS);
    return network < 0 ? -errno : network;
}

static int pair_there(void *context) {
    struct pairing *pairing = context;
    return setns(pairing->network, CLONE_NEWNET) < 0 ? -errno : channel_pair(pairing->ends);
}

/* Any socket stays in its maker's network namespace. One of the host's would show the host's
 * addresses, and could take abstract names there. */
static int pair_inside(struct inner *inner, struct pairing *pairing) {
    if (inner->network <= 0) {
        AUTO_CLOSE int any = sandbox_make_socket(inner->sandbox, AF_UNIX, SOCK_DGRAM, 0);
        inner->network = any < 0 ? any : sandbox_errand(inner->sandbox, network_of, &any);
    }
    pairing->network = inner->network;
    return inner->network < 0 ? inner->network
                              : sandbox_errand(inner->sandbox, pair_there, pairing);
}

/* The kernel tells the caller that the socket's maker is outside its PID namespace. */
static int give_terms(struct inner *inner, const struct notified *call) {
    if (inner->terms <= 0 && (inner->terms = parent_seal_terms(inner->plan, inner->id)) < 0)
        return inner->terms;
    struct pairing pairing = {0};
    int error = pair_inside(inner, &pairing);
    if (error < 0)
        return error;
    AUTO_CLOSE int ours = pairing.ends[0];
    AUTO_CLOSE int theirs = pairing.ends[1];
    if ((error = parent_send_terms(ours, inner->terms)) < 0)
        return error;
    struct seccomp_notif_addfd gift = {
        .id = call->id, .srcfd = (uint32_t)theirs, .newfd_flags = O_CLOEXEC};
    int number = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    return number < 0 ? -errno : number;
}

/* Any process inside can send one. So it is only ever logged, and of its keys only real ones. */
static int log_note(const struct notified *call) {
    static const char *const actions[NOTE_KINDS] = {
        [NOTE_STARTED] = "started", [NOTE_REFUSED] = "refused", [NOTE_ENDED] = "ended"};
    struct parent_note note;
    if (notified_read(call, call->args[2], &note, sizeof(note)) != sizeof(note) ||
        note.kind >= NOTE_KINDS || !memchr(note.program, '\0', sizeof(note.program)) ||
        !memchr(note.keys, '\0', sizeof(note.keys))) {
        audit_malformed("nested", "not a note from a berm inside");
        return -EINVAL;
    }
    const char *names[KEY_COUNT + 1] = {0};
    size_t count = 0;
    char *rest = note.keys;
    for (const char *word; count < KEY_COUNT && (word = strsep(&rest, " "));) {
        const struct key *key = key_find(word, 0);
        if (key)
            names[count++] = key->name;
    }
    AUTO_BUF struct buf fields = {0};
    field_number(&fields, "pid", (uint64_t)audit_pid(call->thread));
    field_word(&fields, "action", actions[note.kind]);
    field_text(&fields, "name", note.program);
    field_words(&fields, "keys", names, 0);
    if (note.kind != NOTE_STARTED)
        field_number(&fields, "code", note.code & 0xff);
    fold_add(FOLD_NESTED, actions[note.kind], &fields, (struct amounts){0});
    return 0;
}

static void refuse_namespace(struct inner *inner, const struct notified *call) {
    if (!inner->refused)
        caller_program(call->thread, inner->program);
    inner->refused = true;
    notified_return(call, -EPERM);
}

void inner_hear(struct inner *inner, const struct notified *call) {
    if (call->kind != CALL_PARENT)
        refuse_namespace(inner, call);
    else if (call->args[1] == PARENT_ASK)
        notified_return(call, give_terms(inner, call));
    else
        notified_return(call, call->args[1] == PARENT_TELL ? log_note(call) : -EINVAL);
}

void inner_end(struct inner *inner) {
    if (inner->terms > 0)
        close_fd(&inner->terms);
    if (inner->network > 0)
        close_fd(&inner->network);
    if (inner->refused)
        notice("blocked %s from making a user namespace, as a sandbox of its own needs\n"
               "to allow it: --allow-nested",
               *inner->program ? shown(inner->program) : "a program");
}
