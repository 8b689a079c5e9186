# Both need berm on PATH. docs/ci.md shows their use.
- id: berm-scan
  name: berm scan
  description: Check manifests, dev containers, workflows and agents' settings for ways out of a sandbox
  language: system
  entry: berm scan
  args: [.]
  # Files are judged together, as a pod is with its roles, so all are scanned when one changes.
  pass_filenames: false
  files: '\.(ya?ml|jsonc?|sh|bash|toml)$|(^|/)\.gemini/\.env$'

- id: berm-run
  name: berm run
  description: Run the command in `args` in berm's sandbox, on the staged files
  language: system
  entry: berm run
  # Until args names a command, this keeps a file's name from being read as an option.
  args: [--]
  require_serial: true
