name: berm
description: Run a step in berm's sandbox, away from the runner's tokens and from later steps

inputs:
  run:
    description: The script, which bash runs with -e and -o pipefail
    required: true
  options:
    description: Options of `berm run`, such as `--allow @npm --timeout 10m`. Quotes group words; nothing is expanded
    default: ''
  working-directory:
    description: Where the script starts, relative to the workspace
    default: .
  summary:
    description: Whether to pass on what the script writes to GITHUB_STEP_SUMMARY
    default: 'false'
  berm:
    description: The path of the berm to use. Without it, the one on PATH, else one built from this action's source
    default: ''

# Not a composite action, which could pass on only outputs that are declared here.
runs:
  using: node24
  main: packaging/action/main.js
