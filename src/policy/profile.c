/* Reads a profile's text. */
#include "policy/profile.h"

#include <fnmatch.h>

#include "base/diag.h"
#include "base/path.h"
#include "configs/secrets/agent_redact.h"
#include "document/parse.h"

#define ORIGIN "the profile "

struct reading {
    struct profile *profile;
    const char *source; /* safe to print */
    struct setting_context context;
    const char *key;
};

/* These choose the profile, or would change the network's mode. */
static const enum key_id refused_keys[] = {KEY_WORKSPACE, KEY_PROFILE, KEY_LOCK, KEY_NET,
                                           KEY_ALLOW};

#define refuse(reading, node, format, ...)                                                         \
    fail("%s:%u: " format, (reading)->source, (node)->line, ##__VA_ARGS__)

bool setting_is_from_profile(const struct setting *setting) {
    return str_after(setting->origin, ORIGIN) != NULL;
}

const char *profile_folder_of(const struct profile *profile, const char *path) {
    VEC_EACH (folder, &profile->folders)
        if (path_within(path_join("/", path), path_join("/", *folder)))
            return *folder;
    return NULL;
}

bool profile_keeps_file(const struct profile *profile, const char *name) {
    VEC_EACH (pattern, &profile->patterns)
        if (fnmatch(*pattern, name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static int add_option(struct reading *reading, enum key_id key, const struct node *item) {
    if (!node_is(item, NODE_TEXT) && !(key == KEY_ENV && item->key))
        return refuse(reading, item, "%s takes %s", reading->key,
                      keys[key].traits & IS_LIST ? "a value or a list of values"
                                                 : "a single value");
    bool is_pair = key == KEY_ENV && item->key;
    struct setting setting = {key,
                              !is_pair     ? item->text
                              : item->text ? str_fmt("%s=%s", item->key, item->text)
                                           : item->key,
                              str_fmt("%s:%u: %s", reading->source, item->line, reading->key)};
    settings checked = {0};
    if (settings_add(&checked, setting, &reading->context) < 0)
        return -1;
    VEC_EACH (good, &checked)
        VEC_PUSH(&reading->profile->options,
                 {key, good->value, str_fmt(ORIGIN "%s", reading->profile->name)});
    return 0;
}

static int read_host(struct reading *reading, const struct node *item) {
    return add_option(reading, KEY_ALLOW, item);
}

static int read_path(struct reading *reading, const struct node *place, const char *text,
                     const char **path) {
    const char *rest = str_after(text, "~/");
    strings names = str_split(rest ?: "", '/');
    if (!rest || strings_have(&names, "..") || strings_have(&names, "."))
        return refuse(reading, place, "%s: '%s' is not a path in home\nwrite it like ~/.agent/",
                      reading->key, shown(text));
    *path = strings_join(&names, "/");
    return 0;
}

static int read_state(struct reading *reading, const struct node *item) {
    struct profile *profile = reading->profile;
    const char *path = NULL;
    if (read_path(reading, item, node_text(item), &path) < 0)
        return -1;
    if (!*path)
        return refuse(reading, item, "state cannot be all of home\nname the agent's own folder");
    if (!str_ends(item->text, "/")) {
        VEC_PUSH(&profile->patterns, path);
        return !strchr(path, '/') ? 0
                                  : refuse(reading, item,
                                           "state: a single file must lie directly in home\n"
                                           "name its folder, with a slash at the end");
    }
    VEC_EACH (other, &profile->folders)
        if (path_within(path_join("/", *other), path_join("/", path)) ||
            path_within(path_join("/", path), path_join("/", *other)))
            return refuse(reading, item, "state: ~/%s overlaps with ~/%s\nkeep the outer one",
                          shown(path), shown(*other));
    VEC_PUSH(&profile->folders, path);
    return 0;
}

/* `PATH`, or `PATH: [KEY, ...]`. */
static int read_file_item(struct reading *reading, const struct node *item, bool needs_keys,
                          profile_files *list) {
    struct profile_file file = {0};
    if (read_path(reading, item, item->key ?: node_text(item), &file.path) < 0)
        return -1;
    if (item->key && node_is(item, NODE_TEXT))
        VEC_PUSH(&file.keys, item->text);
    NODE_EACH(key, item)
    VEC_PUSH(&file.keys, node_text(key));
    if (((needs_keys || item->key) && file.keys.count == 0) || strings_have(&file.keys, "") ||
        node_is(item, NODE_MAP))
        return refuse(reading, item,
                      "%s: name the file's JSON keys\nwrite it like ~/%s: [KEY, KEY]", reading->key,
                      shown(file.path));
    if (!profile_folder_of(reading->profile, file.path) &&
        !profile_keeps_file(reading->profile, file.path))
        return refuse(reading, item,
                      "%s: ~/%s is not part of the state\nadd it, or its folder, there",
                      reading->key, shown(file.path));
    VEC_PUSH(list, file);
    return 0;
}

static int read_copied(struct reading *reading, const struct node *item) {
    return read_file_item(reading, item, false, &reading->profile->copied);
}

static int read_login(struct reading *reading, const struct node *item) {
    return read_file_item(reading, item, true, &reading->profile->login);
}

static int read_default(struct reading *reading, const struct node *item) {
    profile_files *defaults = &reading->profile->defaults;
    if (!item->key || !str_ends(item->key, ".toml"))
        return refuse(reading, item,
                      "defaults are lines for a TOML file\n"
                      "write them like ~/.agent/config.toml: ['key = 1']");
    if (read_file_item(reading, item, true, defaults) < 0)
        return -1;
    VEC_EACH (line, &defaults->at[defaults->count - 1].keys)
        if (!strchr(*line, '=') || !is_toml(*line))
            return refuse(reading, item, "defaults: '%s' is not a line of TOML", shown(*line));
    return 0;
}

static int read_move(struct reading *reading, const struct node *item) {
    struct profile_move move = {item->key, NULL};
    if (!item->key)
        return refuse(reading, item, "moved-by takes pairs\nwrite one like AGENT_HOME: ~/.agent/");
    if (read_path(reading, item, node_text(item), &move.path) < 0)
        return -1;
    VEC_PUSH(&reading->profile->moves, move);
    return 0;
}

static int read_option(struct reading *reading, const struct node *item) {
    return add_option(reading, (enum key_id)(key_find(reading->key, FLAG_ONLY) - keys), item);
}

typedef int item_reader(struct reading *reading, const struct node *item);

/* In the order in which they are read. */
static const struct {
    const char *key;
    item_reader *read;
    bool takes_pairs;
} sections[] = {
    {"hosts", read_host, false}, {"state", read_state, false},  {"settings", read_copied, true},
    {"login", read_login, true}, {"moved-by", read_move, true}, {"defaults", read_default, true},
};

/* A value, a list, or pairs, which may stand in a list. Only a pair is handed over with a key. */
static int read_items(struct reading *reading, const struct node *value, item_reader *read,
                      bool takes_pairs) {
    if (!value || node_is(value, NODE_NULL))
        return 0;
    if (node_is(value, NODE_TEXT))
        return read(reading,
                    &(struct node){.text = value->text, .line = value->line, .kind = NODE_TEXT});
    if (node_is(value, NODE_MAP) && !takes_pairs)
        return refuse(reading, value, "%s takes a value or a list of values", reading->key);
    NODE_EACH(item, value)
    if ((item->key ? read(reading, item) : read_items(reading, item, read, takes_pairs)) < 0)
        return -1;
    return 0;
}

static int read_policy_key(struct reading *reading, const struct node *member) {
    strings own = {0};
    VEC_PUSH(&own, "version");
    ARRAY_EACH (section, sections)
        VEC_PUSH(&own, section->key);
    if (strings_have(&own, member->key))
        return 0;
    const struct key *key = key_find(member->key, FLAG_ONLY);
    if (!key) {
        const char *near = str_nearest(member->key, &own) ?: key_nearest(member->key, FLAG_ONLY);
        return refuse(reading, member, "unknown key '%s'\n%s", shown(member->key),
                      near ? str_fmt("did you mean %s?", near)
                           : "for an example: berm profile claude");
    }
    ARRAY_EACH (refused, refused_keys)
        if (key == &keys[*refused])
            return refuse(reading, member, "a profile cannot set %s\n%s", key->name,
                          *refused == KEY_ALLOW ? "list the agent's hosts under: hosts"
                                                : "put it in a berm.yaml, or give it as a flag");
    reading->key = key->name;
    if (!(key->traits & IS_LIST) && member->first)
        return refuse(reading, member, "%s takes a single value", key->name);
    return read_items(reading, member, read_option, key == &keys[KEY_ENV]);
}

int profile_parse(const struct places *places, struct profile *profile) {
    struct reading reading = {
        profile, profile->file ? shown(profile->file) : profile->name,
        .context = {profile->file ? path_parent(profile->file) : "/", places->home, true}};
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, profile->text);
    struct parse parse = {.file = reading.source};
    if (!doc_decode(&parse, &text) || !doc_parse(&parse, DOC_YAML, &text))
        return fail("%s:%u: not valid YAML: %s%s", reading.source, parse.line, parse.cause,
                    strchr(profile->text, '\t')         ? "\nYAML is indented with spaces, not tabs"
                    : strstr(profile->text, "\xc2\xa0") ? "\nthe file holds no-break spaces"
                                                        : "");
    const struct node *top = parse.documents.first;
    const struct node *version = node_member(top, "version");
    if (!node_is(top, NODE_MAP) || top->next || !version)
        return fail("%s:1: a profile is one YAML mapping, with the line 'version: 1'\n"
                    "for an example: berm profile claude --built-in",
                    reading.source);
    if (!str_eq(node_text(version), "1"))
        return refuse(&reading, version, "this berm reads profile version 1 only\nupgrade berm");
    NODE_EACH(member, top) {
        if (node_member(top, member->key) != member)
            return refuse(&reading, member, "%s is already set\nkeep one of them",
                          shown(member->key));
        if (read_policy_key(&reading, member) < 0)
            return -1;
    }
    ARRAY_EACH (section, sections) {
        reading.key = section->key;
        if (read_items(&reading, node_member(top, section->key), section->read,
                       section->takes_pairs) < 0)
            return -1;
    }
    return 0;
}
