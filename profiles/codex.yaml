# Codex CLI. To change this profile, save a copy as ~/.config/berm/profiles/codex.yaml.
version: 1

# Added to an allowlist, if the run has one.
hosts:
  - api.openai.com:443
  - chatgpt.com:443           # the API for a ChatGPT login
  - auth.openai.com:443       # logging in

# Passed if they are set. Secrets are masked in all output.
secret: [CODEX_API_KEY, OPENAI_API_KEY, CODEX_ACCESS_TOKEN]

# Private, and kept for this workspace's next run. A folder ends in a slash.
state:
  - ~/.codex/
  - ~/.agents/

# Copied from your home, without secrets.
settings:
  - ~/.codex/config.toml
  - ~/.codex/*.config.toml
  - ~/.codex/hooks.json
  - ~/.codex/AGENTS.md
  - ~/.codex/AGENTS.override.md
  - ~/.codex/rules/
  - ~/.codex/skills/
  - ~/.agents/skills/
moved-by:
  CODEX_HOME: ~/.codex/

# Added to the copy, unless you have set them.
defaults:
  ~/.codex/config.toml:
    - sandbox_mode = "danger-full-access"   # berm is the sandbox; Codex's own needs --allow-nested
    - features.daemon_auto_start = false    # it would copy 400 MB, and end with the run anyway

# Of the state, only these keys reach other workspaces. They never come from your home.
login:
  - ~/.codex/auth.json: [auth_mode, OPENAI_API_KEY, tokens, last_refresh]
