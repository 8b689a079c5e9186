# Claude Code. To change this profile, save a copy as ~/.config/berm/profiles/claude.yaml.
version: 1

# Added to an allowlist, if the run has one.
hosts:
  - api.anthropic.com:443
  - platform.claude.com:443   # logging in
  - claude.ai:443

# Passed if they are set. Secrets are masked in all output.
secret: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
env:
  - ANTHROPIC_BASE_URL
  - ANTHROPIC_MODEL
  - DISABLE_AUTOUPDATER=1     # the installation is read-only inside

# Private, and kept for this workspace's next run. A folder ends in a slash.
state:
  - ~/.claude/
  - ~/.claude.json*

# Copied from your home, without secrets. A list names the only keys to take.
settings:
  - ~/.claude/settings.json
  - ~/.claude/keybindings.json
  - ~/.claude/*.md            # CLAUDE.md, and what it imports
  - ~/.claude/*.sh            # such as a status line
  - ~/.claude/agents/
  - ~/.claude/commands/
  - ~/.claude/hooks/
  - ~/.claude/output-styles/
  - ~/.claude/rules/
  - ~/.claude/skills/
  - ~/.claude.json: [theme, editorMode, mcpServers]
moved-by:
  CLAUDE_CONFIG_DIR: ~/.claude/

# Of the state, only these keys reach other workspaces. They never come from your home.
login:
  - ~/.claude/.credentials.json: [claudeAiOauth]
  - ~/.claude.json: [primaryApiKey, oauthAccount, hasCompletedOnboarding]
