#include "catalog/host_access.h"

#include <fnmatch.h>
#include <strings.h>

#define USUAL CAPABILITY_USUAL
#define EXTRA CAPABILITY_EXTRA
#define DANGEROUS CAPABILITY_DANGEROUS

const struct capability capabilities[] = {
    {"CHOWN", USUAL, "change owners"},
    {"DAC_OVERRIDE", USUAL, "ignore file modes"},
    {"DAC_READ_SEARCH", DANGEROUS, "open the host's files by handle"},
    {"FOWNER", USUAL, "act as any file's owner"},
    {"FSETID", USUAL, "keep setuid bits"},
    {"KILL", USUAL, "signal any process in sight"},
    {"SETGID", USUAL, "change group"},
    {"SETUID", USUAL, "change user"},
    {"SETPCAP", USUAL, "drop capabilities"},
    {"LINUX_IMMUTABLE", EXTRA, "change immutable files"},
    {"NET_BIND_SERVICE", USUAL, "listen on low ports"},
    {"NET_BROADCAST", EXTRA, "broadcast"},
    {"NET_ADMIN", DANGEROUS, "change routes and firewall rules"},
    {"NET_RAW", EXTRA, "forge packets"},
    {"IPC_LOCK", EXTRA, "lock memory"},
    {"IPC_OWNER", EXTRA, "use any shared memory in sight"},
    {"SYS_MODULE", DANGEROUS, "load code into the kernel"},
    {"SYS_RAWIO", DANGEROUS, "drive disks and memory directly"},
    {"SYS_CHROOT", USUAL, "change root"},
    {"SYS_PTRACE", DANGEROUS, "take over any process in sight"},
    {"SYS_PACCT", EXTRA, "switch process accounting"},
    {"SYS_ADMIN", DANGEROUS, "mount filesystems and enter namespaces"},
    {"SYS_BOOT", DANGEROUS, "start another kernel"},
    {"SYS_NICE", EXTRA, "raise priorities"},
    {"SYS_RESOURCE", EXTRA, "exceed resource limits"},
    {"SYS_TIME", EXTRA, "set the host's clock"},
    {"SYS_TTY_CONFIG", EXTRA, "configure terminals"},
    {"MKNOD", USUAL, "make device files"},
    {"LEASE", EXTRA, "lease any file"},
    {"AUDIT_WRITE", USUAL, "write to the audit log"},
    {"AUDIT_CONTROL", EXTRA, "switch auditing off"},
    {"SETFCAP", USUAL, "set file capabilities"},
    {"MAC_OVERRIDE", DANGEROUS, "ignore the security module"},
    {"MAC_ADMIN", DANGEROUS, "change the security module's rules"},
    {"SYSLOG", EXTRA, "read the kernel's log and addresses"},
    {"WAKE_ALARM", EXTRA, "wake the machine"},
    {"BLOCK_SUSPEND", EXTRA, "keep the machine awake"},
    {"AUDIT_READ", EXTRA, "read the audit log"},
    {"PERFMON", DANGEROUS, "watch the kernel and every process"},
    {"BPF", DANGEROUS, "load programs into the kernel"},
    {"CHECKPOINT_RESTORE", EXTRA, "choose process ids and read mapped files"},
    {0},
};

const struct host_path host_paths[] = {
    {"/etc/localtime", HOST_PATH_HARMLESS, "the time zone"},
    {"/etc/timezone", HOST_PATH_HARMLESS, "the time zone"},
    {"/usr/share/zoneinfo", HOST_PATH_HARMLESS, "time zones"},
    {"/etc/ssl/certs", HOST_PATH_HARMLESS, "public certificates"},
    {"/etc/ca-certificates", HOST_PATH_HARMLESS, "public certificates"},
    {"/etc/pki/ca-trust", HOST_PATH_HARMLESS, "public certificates"},
    {"/usr/share/ca-certificates", HOST_PATH_HARMLESS, "public certificates"},

    {"/etc", HOST_PATH_WHOLE, "the host's settings"},
    {"/home", HOST_PATH_WHOLE, "every home"},
    {"~", HOST_PATH_WHOLE, "a home folder"},
    {"/run", HOST_PATH_WHOLE, "the host's sockets"},
    {"/dev", HOST_PATH_WHOLE, "the host's devices"},
    {"/proc", HOST_PATH_ANY, "the host's processes and kernel settings"},
    {"/var/lib/docker", HOST_PATH_ANY, "other containers' files"},
    {"/var/lib/containerd", HOST_PATH_ANY, "other containers' files"},
    {"/var/lib/containers", HOST_PATH_ANY, "other containers' files"},
    {"/run/containerd/io.containerd.runtime.v2.task", HOST_PATH_ANY, "other containers' files"},
    {"/run/k3s/containerd/io.containerd.runtime.v2.task", HOST_PATH_ANY, "other containers' files"},
    {"/run/containerd/s", HOST_PATH_ANY, "the sockets that control other containers"},
    {"/var/lib/kubelet", HOST_PATH_ANY, "other pods' secrets"},
    {"/var/lib/k0s", HOST_PATH_ANY, "the cluster's secrets"},
    {"/var/lib/minikube", HOST_PATH_ANY, "the cluster's secrets"},
    {"/var/snap/microk8s", HOST_PATH_ANY, "the cluster's secrets"},
    {"/var/lib/etcd", HOST_PATH_ANY, "the cluster's secrets"},
    {"/var/lib/rancher", HOST_PATH_ANY, "the cluster's secrets"},

    {"/etc", HOST_PATH_WRITTEN, "the host's settings"},
    {"/sys", HOST_PATH_WRITTEN, "the kernel's settings"},
    {"/boot", HOST_PATH_WRITTEN, "the host's kernel"},
    {"/usr", HOST_PATH_WRITTEN, "the host's programs"},
    {"/bin", HOST_PATH_WRITTEN, "the host's programs"},
    {"/sbin", HOST_PATH_WRITTEN, "the host's programs"},
    {"/lib", HOST_PATH_WRITTEN, "the host's libraries"},
    {"/lib64", HOST_PATH_WRITTEN, "the host's libraries"},
    {"/opt/cni", HOST_PATH_WRITTEN, "the node's network plugins"},
    {"/run/systemd", HOST_PATH_WRITTEN, "the host's services"},
    {"/var/spool/cron", HOST_PATH_WRITTEN, "the host's timed jobs"},
    {"/var/log/pods", HOST_PATH_WRITTEN, "logs whose links the kubelet follows"},
    {"~/.bashrc", HOST_PATH_WRITTEN, "a shell's start-up file"},
    {"~/.bash_profile", HOST_PATH_WRITTEN, "a shell's start-up file"},
    {"~/.profile", HOST_PATH_WRITTEN, "a shell's start-up file"},
    {"~/.zshrc", HOST_PATH_WRITTEN, "a shell's start-up file"},
    {"~/.zshenv", HOST_PATH_WRITTEN, "a shell's start-up file"},
    {"~/.config/fish", HOST_PATH_WRITTEN, "a shell's start-up files"},
    {"~/.gitconfig", HOST_PATH_WRITTEN, "commands that git runs"},
    {"~/.config/git", HOST_PATH_WRITTEN, "commands that git runs"},
    {"~/.ssh", HOST_PATH_WRITTEN, "who may log in"},
    {"~/.config/systemd", HOST_PATH_WRITTEN, "the user's services"},
    {"~/.config/autostart", HOST_PATH_WRITTEN, "programs that start at login"},
    {"~/.local/bin", HOST_PATH_WRITTEN, "the user's programs"},
    {"~/bin", HOST_PATH_WRITTEN, "the user's programs"},
    {"~/.claude/settings.json", HOST_PATH_WRITTEN, "hooks that Claude Code runs"},
    {"~/.codex/config.toml", HOST_PATH_WRITTEN, "servers that Codex starts"},
    {"~/.gemini/settings.json", HOST_PATH_WRITTEN, "hooks that Gemini CLI runs"},
    {0},
};

const struct path_spelling path_spellings[] = {
    {"/proc/*/root", ""},
    {"/host_mnt", ""},
    {"/run/desktop/mnt/host", ""},
    {"/private/var", "/var"},
    {"/private/etc", "/etc"},
    {"/var/run", "/run"},
    {"/var/home", "/home"},
    {"/var/roothome", "/root"},
    {"/var/usrlocal", "/usr/local"},
    {"/Users", "/home"},
    {"/pipe/docker_engine", "/run/docker.sock"},
    {0},
};

const struct key_folder key_folders[] = {
    {".ssh", ""},
    {".aws", "credentials"},
    {".kube", "config"},
    {".gnupg", "private-keys-v1.d"},
    {".azure", "msal_token_cache.json"},
    {0},
};

#define STORAGE "the node reaches that server for it, past any NetworkPolicy"
#define DISK "the node attaches whichever disk it names"

const struct credential node_volumes[] = {
    {"gitRepo", "the node runs git for it, as root"},
    {"flexVolume", "the node runs a driver for it, as root"},
    {"nfs", STORAGE},
    {"iscsi", STORAGE},
    {"cephfs", STORAGE},
    {"rbd", STORAGE},
    {"glusterfs", STORAGE},
    {"azureFile", STORAGE},
    {"fc", DISK},
    {"awsElasticBlockStore", DISK},
    {"gcePersistentDisk", DISK},
    {"azureDisk", DISK},
    {"cinder", DISK},
    {"vsphereVolume", DISK},
    {"portworxVolume", DISK},
    {0},
};

const char *const runtime_address_variables[] = {"DOCKER_HOST", "CONTAINER_HOST", "BUILDKIT_HOST",
                                                 "CONTAINER_RUNTIME_ENDPOINT", NULL};

const struct credential agent_sockets[] = {
    {"$SSH_AUTH_SOCK", "an ssh agent"},
    {"/run/host-services/ssh-auth.sock", "an ssh agent"},
    {"$RUN/ssh-agent.socket", "an ssh agent"},
    {"$RUN/openssh_agent", "an ssh agent"},
    {"~/.1password/agent.sock", "an ssh agent"},
    {"$RUN/gnupg", "a GnuPG agent"},
    {"~/.gnupg/S.gpg-agent", "a GnuPG agent"},
    {"$RUN/keyring", "the desktop keyring"},
    {"$RUN/bus", "a D-Bus bus"},
    {"/run/dbus/system_bus_socket", "a D-Bus bus"},
    {"$RUN/systemd/private", "systemd"},
    {"/run/systemd/private", "systemd"},
    {"/tmp/.X11-unix", "an X server"},
    {0},
};

const struct credential agent_socket_names[] = {
    {"*ssh*agent*", "an ssh agent"},
    {"*ssh*auth*", "an ssh agent"},
    {"*/keyring/*", "the desktop keyring"},
    {"*/S.gpg-agent*", "a GnuPG agent"},
    {"*/agent.sock", "an ssh agent"},
    {"*/bus", "a D-Bus bus"},
    {"*_bus_socket", "a D-Bus bus"},
    {"*/dbus-*", "a D-Bus bus"},
    {"*/systemd/private", "systemd"},
    {"*/.X11-unix/X*", "an X server"},
    {"*/tmux-*/*", "a tmux server"},
    {"*/vscode-ipc-*", "VS Code"},
    {"*/vscode-git-*", "VS Code's git logins"},
    {"*/git/credential/socket", "git's login cache"},
    {"*/.git-credential-cache/*", "git's login cache"},
    {0},
};

static const struct credential harmless_sockets[] = {
    {"/dev/log", "the log"},
    {"*/systemd/journal/*", "the log"},
    {"*/systemd/notify", "service status"},
    {"*/systemd/userdb/*", "account look-ups"},
    {"*/nscd/socket", "account look-ups"},
    {0},
};

const struct credential dangerous_devices[] = {
    {"/dev", "every device"},
    {"/dev/mem", "the host's memory"},
    {"/dev/kmem", "the host's memory"},
    {"/dev/port", "the host's hardware"},
    {"/dev/cpu*", "the processor's registers"},
    {"/dev/[shv]d[a-z]*", "a disk"},
    {"/dev/xvd[a-z]*", "a disk"},
    {"/dev/nvme*", "a disk"},
    {"/dev/mmcblk*", "a disk"},
    {"/dev/dm-*", "a disk"},
    {"/dev/md*", "a disk"},
    {"/dev/loop*", "a disk"},
    {"/dev/root", "a disk"},
    {"/dev/mapper*", "a disk"},
    {"/dev/disk*", "a disk"},
    {"/dev/block*", "a disk"},
    {"/dev/input*", "the keyboard"},
    {"/dev/uinput", "the keyboard"},
    {"/dev/tty[0-9]*", "the host's console"},
    {0},
};

static const struct credential identity_variables[] = {
    {"AWS_SECRET_ACCESS_KEY", "an AWS key"},
    {"AWS_SESSION_TOKEN", "an AWS session"},
    {"AWS_BEARER_TOKEN_*", "an AWS token"},
    {"AWS_CONTAINER_CREDENTIALS_*_URI", "the way to an AWS role"},
    {"AWS_CONTAINER_AUTHORIZATION_TOKEN", "an AWS role's token"},
    {"GOOGLE_CREDENTIALS", "a Google Cloud key"},
    {"GOOGLE_OAUTH_ACCESS_TOKEN", "a Google Cloud token"},
    {"CLOUDSDK_AUTH_ACCESS_TOKEN", "a Google Cloud token"},
    {"AZURE_CLIENT_SECRET", "an Azure secret"},
    {"AZURE_STORAGE_KEY", "an Azure key"},
    {"AZURE_STORAGE_CONNECTION_STRING", "an Azure key"},
    {"ARM_CLIENT_SECRET", "an Azure secret"},
    {"ARM_ACCESS_KEY", "an Azure key"},
    {"IDENTITY_HEADER", "an Azure managed identity"},
    {"MSI_SECRET", "an Azure managed identity"},
    {"SYSTEM_ACCESSTOKEN", "an Azure Pipelines token"},
    {"ACTIONS_ID_TOKEN_REQUEST_TOKEN", "the way to a GitHub OIDC token"},
    {"ACTIONS_RUNTIME_TOKEN", "a GitHub Actions token"},
    {"GITHUB_TOKEN", "a GitHub token"},
    {"GH_TOKEN", "a GitHub token"},
    {"GITLAB_TOKEN", "a GitLab token"},
    {"CI_JOB_TOKEN", "a GitLab job's token"},
    {"CI_JOB_JWT*", "a GitLab OIDC token"},
    {"CIRCLE_OIDC_TOKEN*", "a CircleCI OIDC token"},
    {"BUILDKITE_AGENT_ACCESS_TOKEN", "a Buildkite token"},
    {"VAULT_TOKEN", "a Vault token"},
    {"NPM_TOKEN", "an npm token"},
    {"NODE_AUTH_TOKEN", "an npm token"},
    {"TWINE_PASSWORD", "a PyPI token"},
    {"CARGO_REGISTRY_TOKEN", "a crates.io token"},
    {"DOCKER_AUTH_CONFIG", "registry logins"},
    {0},
};

const struct credential credential_path_variables[] = {
    {"AWS_SHARED_CREDENTIALS_FILE", "AWS credentials"},
    {"AWS_WEB_IDENTITY_TOKEN_FILE", "an OIDC token for AWS"},
    {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "an AWS role's token"},
    {"GOOGLE_APPLICATION_CREDENTIALS", "Google Cloud credentials"},
    {"CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", "Google Cloud credentials"},
    {"CLOUDSDK_CONFIG", "Google Cloud credentials"},
    {"AZURE_FEDERATED_TOKEN_FILE", "an OIDC token for Azure"},
    {"AZURE_CLIENT_CERTIFICATE_PATH", "an Azure key"},
    {"AZURE_CONFIG_DIR", "Azure credentials"},
    {"KUBECONFIG", "Kubernetes credentials"},
    {"DOCKER_CONFIG", "Docker registry logins"},
    {"DOCKER_CERT_PATH", "a Docker daemon's client key"},
    {"REGISTRY_AUTH_FILE", "container registry logins"},
    {"GNUPGHOME", "GnuPG keys"},
    {"XAUTHORITY", "the X11 cookie"},
    {0},
};

const struct capability *capability_find(const char *name) {
    if (strncasecmp(name, "CAP_", 4) == 0)
        name += 4;
    for (const struct capability *row = capabilities; row->name; row++)
        if (strcasecmp(row->name, name) == 0)
            return row;
    return NULL;
}

static const char *first_match(const struct credential *patterns, const char *text) {
    for (; patterns->path; patterns++)
        if (fnmatch(patterns->path, text, 0) == 0)
            return patterns->what;
    return NULL;
}

const char *agent_of_socket(const char *path) {
    return first_match(agent_socket_names, path);
}

bool socket_is_harmless(const char *path) {
    return first_match(harmless_sockets, path) != NULL;
}

const char *device_danger(const char *path) {
    return first_match(dangerous_devices, path);
}

const char *identity_of_variable(const char *name) {
    return first_match(identity_variables, name);
}
