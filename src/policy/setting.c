#include "policy/setting.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/diag.h"
#include "base/path.h"

static bool accepts_unseen;

void settings_accept_unseen_paths(void) {
    accepts_unseen = true;
}

int settings_add(settings *list, struct setting setting, const struct setting_context *context) {
    const struct key *key = &keys[setting.key];
    if (*setting.value == '\0')
        return fail("%s: the value is empty\nit takes %s", setting.origin,
                    key->argument ? key->argument : "true or false");
    if (key->check && key->check(&setting.value) < 0)
        return fail("%s: %s", setting.origin, diag_message());
    if (key->traits & IS_PATH) {
        bool optional = context->in_file && (key->traits & IS_LIST) && str_ends(setting.value, "?");
        const char *path = keep_copy(setting.value, strlen(setting.value) - optional);
        const char *in_home = path_below(path, "~");
        setting.value =
            in_home ? path_join(context->home, in_home) : path_join(context->folder, path);
        struct stat info;
        if (!(key->traits & MAY_BE_MISSING) && stat(setting.value, &info) < 0) {
            if (optional && errno == ENOENT)
                return 0;
            if (accepts_unseen && setting.key != KEY_POLICY) {
                VEC_PUSH(list, setting);
                return 0;
            }
            bool hint = errno == ENOENT && context->in_file && (key->traits & IS_LIST);
            return fail("%s: %s: %m%s", setting.origin, shown(setting.value),
                        hint ? "\ncorrect the path, or end it with ? if it may be missing" : "");
        }
    }
    VEC_PUSH(list, setting);
    return 0;
}
