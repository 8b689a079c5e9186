/* The functions in the table of checks. */
#pragma once

#include "checks/checks.h"

/* One spelling for each host path: clean, with "~" for any home and "$RUN" for any user's runtime
 * folder. */
const char *host_path_canonical(const char *path);
/* True for `.git`, and for whatever lies in one. */
bool is_in_dot_git(const char *path);
/* What runs the automatic trigger that a mounted host path is, or would take; else NULL. */
const char *mounted_trigger(const char *path, bool is_folder);
/* What a variable holds, if it is a credential; else NULL. `sure` is false for a guess from its
 * name. `value` may be NULL. */
const char *variable_secret(const char *name, const char *value, bool *sure);

struct ruling rule_runtime_socket(const struct fact *fact);
struct ruling rule_agent_socket(const struct fact *fact);
struct ruling rule_host_mount(const struct fact *fact);
struct ruling rule_credential_file(const struct fact *fact);
struct ruling rule_writable_trigger(const struct fact *fact);

struct ruling rule_privileged(const struct fact *fact);
struct ruling rule_capabilities(const struct fact *fact);
struct ruling rule_host_network(const struct fact *fact);
struct ruling rule_host_pid(const struct fact *fact);
struct ruling rule_host_ipc(const struct fact *fact);
struct ruling rule_unconfined(const struct fact *fact);
struct ruling rule_credential_env(const struct fact *fact);
struct ruling rule_service_account(const struct fact *fact);
struct ruling rule_host_command(const struct fact *fact);
struct ruling rule_known_cve(const struct fact *fact);

#define NO_RULING ((struct ruling){0})
#define RULING(status, ...) ((struct ruling){STATUS_##status, str_fmt(__VA_ARGS__)})
