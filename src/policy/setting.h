/* One value for one key, from a flag or a policy file. */
#pragma once

#include "policy/keys.h"

struct setting {
    enum key_id key;
    const char *value;  /* a path is absolute, with its links still in it */
    const char *origin; /* "--read" or "/work/app/berm.yaml:3: read"; safe to print */
};
typedef VEC(struct setting) settings;

static inline bool setting_is_flag(const struct setting *setting) {
    return str_after(setting->origin, "--") != NULL;
}

/* What a relative path, and "~", mean where the setting was written. */
struct setting_context {
    const char *folder;
    const char *home;
    bool in_file; /* a file may mark a path as optional with a trailing "?" */
};

/* For a berm inside a sandbox: a path to show or hide may be one that only the host has. */
void settings_accept_unseen_paths(void);

/* Checks `setting` and appends it. Calls fail(). */
int settings_add(settings *list, struct setting setting, const struct setting_context *context);

/* Reads a policy file's text. Calls fail(), with the file and the line. */
int settings_from_yaml(settings *list, const char *name, const char *text, size_t size,
                       const struct setting_context *context);
