/* Where profiles come from. A workspace is never among those places. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/profile.h"

#define ENDING ".yaml"

enum {
    NAME_LENGTH_MAX = 64,
    PROFILE_MAX = 256 << 10,
};

static bool is_name(const char *name) {
    bool good = isalnum((unsigned char)*name) && strlen(name) <= NAME_LENGTH_MAX;
    for (; *name; name++)
        good = good && (isalnum((unsigned char)*name) || strchr("_-", *name));
    return good;
}

int profile_check_name(const char **name) {
    return is_name(*name) ? 0
                          : fail("'%s' is not a profile's name, such as claude\n"
                                 "your own go in ~/.config/berm/profiles/NAME.yaml",
                                 shown(*name));
}

const char *user_profiles_path(const struct places *places) {
    return path_join(places->config, "berm/profiles");
}

static void add_names_in(const char *folder, strings *names) {
    AUTO_CLOSEDIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (!str_ends(entry->d_name, ENDING))
            continue;
        const char *name = keep_copy(entry->d_name, strlen(entry->d_name) - strlen(ENDING));
        if (is_name(name))
            strings_add_once(names, name);
    }
}

strings profile_names(const struct places *places) {
    strings names = {0};
    for (const struct builtin_profile *row = builtin_profiles; row->name; row++)
        VEC_PUSH(&names, row->name);
    add_names_in(SYSTEM_PROFILES, &names);
    add_names_in(user_profiles_path(places), &names);
    if (names.at)
        qsort(names.at, names.count, sizeof(*names.at), strings_order);
    return names;
}

/* Returns 1 if it is there. One that cannot be read is an error: it may be the stricter one. */
static int read_from(const char *folder, struct profile *profile) {
    const char *path = path_join(folder, str_fmt("%s" ENDING, profile->name));
    struct stat info;
    if (lstat(path, &info) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return fail("%s is not a regular file\nreplace it with one, or remove it", shown(path));
    AUTO_BUF struct buf text = {0};
    int error = read_file(path, PROFILE_MAX, &text);
    if (error < 0)
        return fail_errno(error, "cannot read %s: %m\nmend it, or remove it", shown(path));
    if (text_decode(&text) < 0 || strlen(buf_str(&text)) != text.size)
        return fail("%s:1: not valid UTF-8 or UTF-16 text\nsave it as UTF-8", shown(path));
    profile->file = path;
    profile->text = buf_keep(&text);
    return 1;
}

static struct builtin_profile outer;

void profile_take_as(const char *name, const char *text) {
    outer = (struct builtin_profile){.name = name, .text = text};
}

int profile_find(const struct places *places, const char *name, bool users_too,
                 struct profile *profile) {
    *profile = (struct profile){.name = name};
    if (outer.name && str_eq(outer.name, name)) {
        profile->text = outer.text;
        return 0;
    }
    int found = users_too ? read_from(user_profiles_path(places), profile) : 0;
    if (found != 0 || (found = read_from(SYSTEM_PROFILES, profile)) != 0)
        return found < 0 ? -1 : 0;
    for (const struct builtin_profile *row = builtin_profiles; row->name; row++)
        if (str_eq(row->name, name)) {
            profile->text = row->text;
            return 0;
        }
    strings names = profile_names(places);
    const char *near = str_nearest(name, &names);
    return fail("there is no profile '%s'\n%s", shown(name),
                near && !str_eq(near, name)
                    ? str_fmt("did you mean %s?", near)
                    : str_fmt("choose one of %s, or write %s/%s" ENDING, strings_join(&names, ", "),
                              shown(users_too ? user_profiles_path(places) : SYSTEM_PROFILES),
                              shown(name)));
}
