# Gemini CLI. To change this profile, save a copy as ~/.config/berm/profiles/gemini.yaml.
version: 1

# Added to an allowlist, if the run has one.
hosts:
  - generativelanguage.googleapis.com:443
  - cloudcode-pa.googleapis.com:443   # the API for a Google login
  - aiplatform.googleapis.com:443     # Vertex AI
  - oauth2.googleapis.com:443         # logging in
  - www.googleapis.com:443            # the account's name

# Passed if they are set. Secrets are masked in all output.
secret: [GEMINI_API_KEY, GOOGLE_API_KEY]
env:
  - GEMINI_MODEL
  - GOOGLE_GEMINI_BASE_URL
  - GOOGLE_GENAI_USE_GCA
  - GOOGLE_GENAI_USE_VERTEXAI
  - GOOGLE_CLOUD_PROJECT
  - GOOGLE_CLOUD_LOCATION
  - GEMINI_SANDBOX=false              # berm is the sandbox; Gemini's own needs Docker or Podman

# Private, and kept for this workspace's next run. A folder ends in a slash.
state:
  - ~/.gemini/
  - ~/.agents/

# Copied from your home, without secrets.
settings:
  - ~/.gemini/settings.json
  - ~/.gemini/keybindings.json
  - ~/.gemini/trustedFolders.json
  - ~/.gemini/GEMINI.md
  - ~/.gemini/agents/
  - ~/.gemini/commands/
  - ~/.gemini/policies/
  - ~/.gemini/skills/
  - ~/.agents/skills/
moved-by:
  GEMINI_CLI_HOME: ~/

# Of the state, only these keys reach other workspaces. They never come from your home.
login:
  - ~/.gemini/oauth_creds.json: [access_token, refresh_token, id_token, token_type, scope, expiry_date]
  - ~/.gemini/google_accounts.json: [active, old]
