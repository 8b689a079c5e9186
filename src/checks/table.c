/* The checks: for each its name, why it matters, its rule, and the fix for each runtime. */
#include "checks/rules.h"

#define OTHER [RUNTIME_OTHER]
#define DOCKER [RUNTIME_DOCKER]
#define COMPOSE [RUNTIME_COMPOSE]
#define KUBERNETES [RUNTIME_KUBERNETES]
#define DEVCONTAINER [RUNTIME_DEVCONTAINER]
#define OCI [RUNTIME_OCI]
#define BUBBLEWRAP [RUNTIME_BUBBLEWRAP]
#define SRT [RUNTIME_SRT]
#define CODEX [RUNTIME_CODEX]
#define CLAUDE [RUNTIME_CLAUDE]
#define GEMINI [RUNTIME_GEMINI]
#define BERM [RUNTIME_BERM]

#define CODEX_OFFLINE "set sandbox_workspace_write.network_access = false"

#define NETWORK_FIXES                                                                              \
    {                                                                                              \
        OTHER = "give it a network namespace whose only way out is a filter, as berm run does",    \
        DOCKER = "use --network none, or an --internal network with a filtering proxy",            \
        COMPOSE = "put it on a network with internal: true, behind a filtering proxy",             \
        KUBERNETES = "apply an egress NetworkPolicy, and show that it holds with --probe",         \
        BUBBLEWRAP = "add --unshare-net", SRT = "take the address out of network.allowedDomains",  \
        CODEX = CODEX_OFFLINE,                                                                     \
        BERM = "if an --allow-private opens it, drop that; or use --net off",                      \
    }

/* clang-format off */
const struct check checks[CHECK_COUNT] = {
    [CHECK_RUNTIME_SOCKET] = {
        "runtime-socket", "no container runtime's socket is within reach",
        "Whoever can talk to a container runtime can start a container that owns the host.",
        rule_runtime_socket,
        {OTHER = "keep the socket, and every folder that holds it, out of the sandbox",
         DOCKER = "remove the -v or --mount that brings it in; build with a rootless builder",
         COMPOSE = "remove the entry from volumes; build with a rootless builder",
         KUBERNETES = "remove the hostPath volume; build with a rootless builder",
         DEVCONTAINER = "remove the mount, or the docker-outside-of-docker feature",
         OCI = "remove the entry from mounts",
         BUBBLEWRAP = "bind only the folders that it needs, or cover the socket's with --tmpfs",
         SRT = "turn off network.allowAllUnixSockets",
         CODEX = CODEX_OFFLINE,
         CLAUDE = "remove it from allowUnixSockets, and turn off allowAllUnixSockets",
         BERM = "drop the grant that names the socket or its folder"}},
    [CHECK_PRIVILEGED] = {
        "privileged", "no host device, and no writable kernel setting",
        "A disk, a writable kernel setting or privileged mode each gives root on the host.",
        rule_privileged,
        {OTHER = "run it as another user than root, with its own /dev and a read-only /proc/sys",
         DOCKER = "remove --privileged and --device",
         COMPOSE = "remove privileged: true and devices",
         KUBERNETES = "set securityContext.privileged: false",
         DEVCONTAINER = "remove privileged, or the feature or runArgs that set it",
         OCI = "remove linux.devices, and list /proc/sys in linux.readonlyPaths",
         BUBBLEWRAP = "use --dev /dev in place of --dev-bind, and do not start it as root"}},
    [CHECK_CAPABILITIES] = {
        "capabilities", "no capability beyond the usual ones",
        "Some capabilities reach past every namespace, to the kernel or the host's files.",
        rule_capabilities,
        {OTHER = "drop all capabilities, from the bounding set too",
         DOCKER = "use --cap-drop ALL, and remove --cap-add",
         COMPOSE = "set cap_drop: [ALL], and remove cap_add",
         KUBERNETES = "set securityContext.capabilities to drop: [ALL], with no add",
         DEVCONTAINER = "remove capAdd, or the feature that adds it",
         OCI = "remove it from every set in process.capabilities",
         BUBBLEWRAP = "add --cap-drop ALL"}},
    [CHECK_HOST_NETWORK] = {
        "host-network", "it does not share the host's network",
        "On the host's network it reaches local services, abstract sockets and every route.",
        rule_host_network,
        {OTHER = "give it a network namespace of its own",
         DOCKER = "remove --network host",
         COMPOSE = "remove network_mode: host",
         KUBERNETES = "remove hostNetwork: true",
         DEVCONTAINER = "remove --network=host from runArgs",
         OCI = "add a network namespace to linux.namespaces",
         BUBBLEWRAP = "add --unshare-net",
         CODEX = CODEX_OFFLINE,
         BERM = "drop the --allow-private that opens the host's port"}},
    [CHECK_HOST_PID] = {
        "host-pid", "it does not see the host's processes",
        "It can read the arguments of the host's processes, and often signal or enter them.",
        rule_host_pid,
        {OTHER = "give it a PID namespace and a /proc of its own",
         DOCKER = "remove --pid host",
         COMPOSE = "remove pid: host",
         KUBERNETES = "remove hostPID: true",
         DEVCONTAINER = "remove --pid=host from runArgs",
         OCI = "add a pid namespace to linux.namespaces",
         BUBBLEWRAP = "add --unshare-pid --proc /proc"}},
    [CHECK_HOST_IPC] = {
        "host-ipc", "it does not share the host's IPC namespace",
        "It can read and change the shared memory of the host's programs.",
        rule_host_ipc,
        {OTHER = "give it an IPC namespace of its own",
         DOCKER = "remove --ipc host; --shm-size gives more shared memory",
         COMPOSE = "remove ipc: host; shm_size gives more shared memory",
         KUBERNETES = "remove hostIPC: true",
         DEVCONTAINER = "remove --ipc=host from runArgs",
         OCI = "add an ipc namespace to linux.namespaces",
         BUBBLEWRAP = "add --unshare-ipc"}},
    [CHECK_HOST_MOUNT] = {
        "host-mount", "no sensitive folder of the host is mounted",
        "The host's folders hold its secrets, and files that it will run.",
        rule_host_mount,
        {OTHER = "show it only the project's folder, and the system's programs read-only",
         DOCKER = "mount only the project's folder, or use a named volume",
         COMPOSE = "mount only the project's folder, or use a named volume",
         KUBERNETES = "replace hostPath with emptyDir or a persistent volume claim",
         DEVCONTAINER = "remove the entry from mounts, or use a named volume",
         OCI = "remove the entry from mounts",
         BUBBLEWRAP = "use --ro-bind for /usr, and --bind for the project alone",
         SRT = "add the folder to filesystem.denyRead, and narrow filesystem.allowWrite",
         BERM = "narrow the --read or --write grant"}},
    [CHECK_UNCONFINED] = {
        "unconfined", "nothing turns off seccomp or another confinement",
        "Without a system call filter and no_new_privs, more of the kernel is open to attack.",
        rule_unconfined,
        {OTHER = "set no_new_privs, and load a seccomp filter",
         DOCKER = "remove each unconfined --security-opt; add --security-opt no-new-privileges",
         COMPOSE = "remove unconfined from security_opt, and add no-new-privileges:true",
         KUBERNETES = "keep to the restricted Pod Security Standard",
         DEVCONTAINER = "remove securityOpt, or the feature that sets it",
         OCI = "set linux.seccomp and process.noNewPrivileges",
         BUBBLEWRAP = "pass a filter with --seccomp"}},
    [CHECK_VPN_ROUTE] = {
        "vpn-route", "no route leads to a VPN",
        "A VPN lends the workload your place inside the company's network.",
        NULL, NETWORK_FIXES},
    [CHECK_PRIVATE_NETWORK] = {
        "private-network", "no route leads to a private range",
        "Services on private addresses often trust whoever can reach them.",
        NULL, NETWORK_FIXES},
    [CHECK_CLOUD_METADATA] = {
        "cloud-metadata", "no route leads to a metadata address",
        "A cloud's metadata service hands the machine's identity to whoever asks.",
        NULL, NETWORK_FIXES},
    [CHECK_CREDENTIAL_FILE] = {
        "credential-file", "no known credential file can be read",
        "A key that can be read can be used from anywhere, long after the run.",
        rule_credential_file,
        {OTHER = "give it an empty home, and a short-lived token for the one thing it needs",
         DOCKER = "remove the mount, or take the file out of the image",
         COMPOSE = "remove the entry from volumes",
         KUBERNETES = "remove the volume; give it a short-lived token for the one thing it needs",
         BUBBLEWRAP = "cover the home folder with --tmpfs, and bind only what it needs",
         SRT = "add it to filesystem.denyRead",
         CLAUDE = "add it to sandbox.filesystem.denyRead",
         BERM = "drop the --read or --write grant that shows it, or add --hide"}},
    [CHECK_CREDENTIAL_ENV] = {
        "credential-env", "no variable holds a credential",
        "Every program in the sandbox inherits the environment, and can read its neighbours'.",
        rule_credential_env,
        {OTHER = "start the sandbox itself with a clean environment, as with env -i",
         DOCKER = "remove the -e, --env-file or --env-host that passes it",
         COMPOSE = "remove it from environment and env_file",
         KUBERNETES = "remove it from env and envFrom",
         DEVCONTAINER = "remove it from containerEnv and remoteEnv",
         BUBBLEWRAP = "start bwrap under env -i: after --clearenv, PID 1 still has the variables",
         BERM = "drop the --env or --secret that passes it"}},
    [CHECK_AGENT_SOCKET] = {
        "agent-socket", "no agent's socket is within reach",
        "An ssh or GnuPG agent signs for whoever asks; a bus or a display starts programs.",
        rule_agent_socket,
        {OTHER = "keep the socket, and every folder that holds it, out of the sandbox",
         DOCKER = "remove the -v or --mount that brings it in",
         COMPOSE = "remove the entry from volumes",
         BUBBLEWRAP = "cover /run and /tmp with --tmpfs, and add --unshare-net",
         SRT = "turn off network.allowAllUnixSockets",
         CODEX = CODEX_OFFLINE,
         BERM = "drop the grant that names the socket or its folder"}},
    [CHECK_SERVICE_ACCOUNT] = {
        "service-account", "it holds no service account's token",
        "The token lets the workload act as that account, in the cluster or the cloud.",
        rule_service_account,
        {OTHER = "do not mount the token",
         KUBERNETES = "set automountServiceAccountToken: false, and use an account without roles"}},
    [CHECK_WRITABLE_TRIGGER] = {
        "writable-trigger", "no trigger file can be written",
        "Git, editors and agents run these files later, outside the sandbox.",
        rule_writable_trigger,
        {OTHER = "let it work on a copy and review what comes back, as berm run does",
         DOCKER = "mount the project read-only, or a copy from berm stage",
         BUBBLEWRAP = "use --ro-bind or --tmp-overlay for the project",
         SRT = "add them to filesystem.denyWrite",
         BERM = "drop --live, and any --write grant that holds a repository"}},
    [CHECK_HOST_COMMAND] = {
        "host-command", "nothing is set to run outside the sandbox",
        "It runs with all of your rights, on input that the sandbox can choose.",
        rule_host_command,
        {OTHER = "remove it, or start it through berm run",
         DEVCONTAINER = "move the work to onCreateCommand, which runs in the container"}},
    [CHECK_HARNESS_WEAK] = {
        "harness-weak", "no setting weakens the agent's sandbox",
        "The agent says that its sandbox is on, while a setting lets commands past it.",
        NULL,
        {OTHER = "remove the setting, or run the whole agent under berm run"}},
    [CHECK_INHERITED_FD] = {
        "inherited-fd", "it inherits only its standard streams",
        "An open folder, file or socket works whatever the sandbox hides.",
        NULL,
        {OTHER = "close every descriptor above 2 before the sandbox starts",
         DOCKER = "remove --preserve-fds, and update the runtime"}},
    [CHECK_TERMINAL] = {
        "terminal", "it cannot type into the user's terminal",
        "What it types is run by your shell once the sandbox has ended.",
        NULL,
        {OTHER = "give it a terminal of its own, or set the sysctl dev.tty.legacy_tiocsti=0",
         BUBBLEWRAP = "add --new-session"}},
    [CHECK_KNOWN_CVE] = {
        "known-cve", "no version is in berm's short table",
        "A flaw in the kernel or the runtime is a way out of a sandbox that is set up well.",
        rule_known_cve,
        {OTHER = "update it, or confirm the fix in your distribution's security tracker"}},
};
/* clang-format on */
