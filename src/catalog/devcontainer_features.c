#include "catalog/devcontainer_features.h"

#include <strings.h>

#include "base/str.h"

#define OFFICIAL "ghcr.io/devcontainers/features/"

static const struct feature features[] = {
    {OFFICIAL "docker-in-docker", FEATURE_PRIVILEGED},
    {OFFICIAL "docker-outside-of-docker", FEATURE_DOCKER_SOCKET | FEATURE_NO_LABEL},
    {OFFICIAL "docker-from-docker", FEATURE_DOCKER_SOCKET | FEATURE_NO_LABEL},
    {OFFICIAL "go", FEATURE_DEBUGGER},
    {OFFICIAL "rust", FEATURE_DEBUGGER},
    {OFFICIAL "anaconda", 0},
    {OFFICIAL "aws-cli", 0},
    {OFFICIAL "azure-cli", 0},
    {OFFICIAL "common-utils", 0},
    {OFFICIAL "conda", 0},
    {OFFICIAL "copilot-cli", 0},
    {OFFICIAL "desktop-lite", 0},
    {OFFICIAL "dotnet", 0},
    {OFFICIAL "git", 0},
    {OFFICIAL "git-lfs", 0},
    {OFFICIAL "github-cli", 0},
    {OFFICIAL "hugo", 0},
    {OFFICIAL "java", 0},
    {OFFICIAL "kubectl-helm-minikube", 0},
    {OFFICIAL "nix", 0},
    {OFFICIAL "node", 0},
    {OFFICIAL "php", 0},
    {OFFICIAL "powershell", 0},
    {OFFICIAL "python", 0},
    {OFFICIAL "ruby", 0},
    {OFFICIAL "sshd", 0},
    {OFFICIAL "terraform", 0},
    {"ghcr.io/anthropics/devcontainer-features/claude-code", 0},
};

const struct feature *feature_find(const char *reference) {
    size_t length = strcspn(reference, ":@");
    if (strchr(reference + length, '/'))
        return NULL;
    bool is_short = !strchr(reference, '/');
    ARRAY_EACH (row, features) {
        const char *id = is_short ? str_after(row->id, OFFICIAL) : row->id;
        if (id && strlen(id) == length && strncasecmp(id, reference, length) == 0)
            return row;
    }
    return NULL;
}
