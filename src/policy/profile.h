/* A profile says what one agent needs. docs/agents.md describes the format. */
#pragma once

#include "catalog/places.h"
#include "policy/setting.h"

#define SYSTEM_PROFILES "/etc/berm/profiles"

/* Every path here is relative to home, and has no "." or ".." in it. */
struct profile_file {
    const char *path;
    strings keys; /* if there are any, it is a JSON object, of which only these count */
};
typedef VEC(struct profile_file) profile_files;

struct profile_move {
    const char *variable, *path;
};

struct profile {
    const char *name;
    const char *file; /* NULL if it is built in */
    const char *text;
    settings options; /* policy keys, with `hosts` as `allow` */
    strings folders;  /* the state: whole folders, */
    strings patterns; /* and names of files directly in home */
    profile_files copied, login;
    profile_files defaults; /* TOML files, with whole `key = value` lines as their keys */
    VEC(struct profile_move) moves;
};

/* Ends with a zeroed row. Made from profiles/ at build time. */
extern const struct builtin_profile { const char *name, *text; } builtin_profiles[];

/* Calls fail(). */
int profile_check_name(const char **name);
const char *user_profiles_path(const struct places *places);
/* Sorted. */
strings profile_names(const struct places *places);

/* Fills in the name, file and text: the user's (if `users_too`), else the system's, else berm's
 * own. Calls fail(). */
int profile_find(const struct places *places, const char *name, bool users_too,
                 struct profile *profile);
/* Fills in the rest. Calls fail(), with the file and the line. */
int profile_parse(const struct places *places, struct profile *profile);

/* The state folder that holds `path`, or NULL. */
const char *profile_folder_of(const struct profile *profile, const char *path);
/* True if `name` is one of the files that are kept directly in home. */
bool profile_keeps_file(const struct profile *profile, const char *name);

bool setting_is_from_profile(const struct setting *setting);

/* For a berm inside a sandbox: what the outer run knows by that name. */
void profile_take_as(const char *name, const char *text);
