#include "base/account.h"
#include "base/shortage.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>

#include "base/str.h"

static bool read_account(uid_t uid, struct account *account) {
    FILE *file = fopen("/etc/passwd", "re");
    if (!file) {
        shortage_note(-errno);
        return false;
    }
    const struct passwd *row = NULL;
    do
        row = fgetpwent(file);
    while (row && (row->pw_uid != uid || !row->pw_dir || !row->pw_shell));
    if (row)
        *account = (struct account){str_dup(row->pw_name), str_dup(row->pw_dir),
                                    str_dup(row->pw_shell), row->pw_gid};
    fclose(file);
    return row != NULL;
}

/* A run asks about its user several times. */
bool account_find(uid_t uid, struct account *account) {
    static struct account last;
    static uid_t last_uid;
    if (!last.name || last_uid != uid) {
        if (!read_account(uid, &last))
            return false;
        last_uid = uid;
    }
    *account = last;
    return true;
}
