#include "supervisor/inner.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "audit/events.h"
#include "audit/fields.h"
#include "audit/fold.h"
#include "base/channel.h"
#include "base/diag.h"
#include "sandbox/parent.h"

/* The kernel tells the caller that the socket's maker is outside its PID namespace. */
static int give_terms(struct inner *inner, const struct notified *call) {
    if (inner->terms <= 0 && (inner->terms = parent_seal_terms(inner->plan, inner->id)) < 0)
        return inner->terms;
    int ends[2];
    int error = channel_pair(ends);
    if (error < 0)
        return error;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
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
    if (inner->refused)
        notice("blocked %s from making a user namespace, as a sandbox of its own needs\n"
               "to allow it: --allow-nested",
               *inner->program ? shown(inner->program) : "a program");
}
