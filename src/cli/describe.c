/* berm __describe: the tables of commands and keys as JSON, for packaging/. */
#include <json-c/json.h>

#include "catalog/presets.h"
#include "cli/commands.h"
#include "cli/tables.h"
#include "policy/keys.h"

static void add_text(json_object *object, const char *name, const char *text) {
    json_object_object_add(object, name, text ? json_object_new_string(text) : NULL);
}

static void add_truth(json_object *object, const char *name, bool truth) {
    json_object_object_add(object, name, json_object_new_boolean(truth));
}

static json_object *add_list(json_object *object, const char *name) {
    json_object *list = json_object_new_array();
    json_object_object_add(object, name, list);
    return list;
}

static json_object *add_row(json_object *list, const char *name) {
    json_object *row = json_object_new_object();
    json_object_array_add(list, row);
    add_text(row, "name", name);
    return row;
}

static void add_command(json_object *list, const struct command *command) {
    json_object *row = add_row(list, command->name);
    add_text(row, "usage", command->usage);
    add_text(row, "summary", command->summary);
    add_text(row, "details", command->details);
    add_text(row, "examples", command->examples);
    add_truth(row, "takes_keys", command->takes_keys);
    json_object *flags = add_list(row, "flags");
    FLAG_EACH (flag, command) {
        json_object *flag_row = add_row(flags, flag->name);
        add_text(flag_row, "short_name", flag->short_name);
        add_text(flag_row, "argument", flag->argument);
        add_text(flag_row, "help", flag->help);
    }
}

static void add_key(json_object *list, const struct key *key) {
    json_object *row = add_row(list, key->name);
    add_text(row, "argument", key->argument);
    add_text(row, "help", key->help);
    add_text(row, "usual", key->usual);
    add_truth(row, "is_list", key->traits & IS_LIST);
    add_truth(row, "is_flag", !(key->traits & FILE_ONLY));
    add_truth(row, "in_files", !(key->traits & FLAG_ONLY));
}

int command_describe(char **args) {
    (void)args;
    json_object *tables = json_object_new_object();
    add_text(tables, "version", BERM_VERSION);
    json_object *list = add_list(tables, "commands");
    COMMAND_EACH (command)
        add_command(list, command);
    list = add_list(tables, "keys");
    ARRAY_EACH (key, keys)
        add_key(list, key);
    list = add_list(tables, "presets");
    for (const struct preset *preset = presets; preset->name; preset++)
        add_row(list, preset->name);
    printf("%s\n", json_object_to_json_string_ext(tables, JSON_C_TO_STRING_PLAIN));
    json_object_put(tables);
    return 0;
}
