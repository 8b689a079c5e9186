/* Settings that Docker and Podman have in every form: flag, Compose key or inspect field. Each
 * function takes the value as it was written, or NULL. */
#pragma once

#include "scan/files.h"

typedef void setting_reader(struct reading *reading, const struct node *value);

setting_reader read_privileged, read_capability, read_network_mode, read_pid_mode, read_ipc_mode,
    read_other_namespace, read_security_option, read_device, read_device_rule, read_volumes_from,
    read_api_socket;
/* "NAME=value", a bare "NAME" that passes the host's on, or a member of a map. */
setting_reader read_variable;
void read_env_file(struct reading *reading, const struct node *path, const struct source *from);
void read_each(struct reading *reading, const struct node *list, setting_reader *read);

/* What a "-v" or a "--mount" says. */
struct mount {
    const struct node *source; /* expanded; NULL if nothing of the host is mounted */
    const char *volume;        /* instead, a named volume */
    const char *target;
    const char *gap; /* why the parts that hold GAP are not known */
    bool read_only;
};

/* A volume's `device` that is an NFS export, or a share with a login in its name. */
bool is_remote_device(const char *device);
struct mount mount_from_colons(struct reading *reading, const struct node *value);
struct mount mount_from_commas(struct reading *reading, const struct node *value);
/* Compose's long form, a dev container's object, or an entry of `docker inspect`. */
struct mount mount_from_map(struct reading *reading, const struct node *map);
void tell_mount(struct reading *reading, struct mount mount);
/* The host folders in an overlay's options, which are in `source`. False if it names none. */
bool tell_layers(struct reading *reading, struct mount options);
/* Where the host has a filesystem of the kernel's, which an engine would mount anew; or NULL. */
const char *folder_of_filesystem(const char *type);
/* A path that may still hold variables. */
void read_host_folder(struct reading *reading, const struct node *path, bool read_only);
setting_reader read_volume_flag, read_mount_flag;
