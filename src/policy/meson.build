sources += custom_target('builtin-profiles',
  input: files('../../profiles/claude.yaml', '../../profiles/codex.yaml', '../../profiles/gemini.yaml'),
  output: 'builtin_profiles.c',
  command: [find_program('embed-profiles'), '@INPUT@'],
  capture: true)

sources += files(
  'keys.c',
  'mode.c',
  'policy.c',
  'profile.c',
  'profile_find.c',
  'setting.c',
  'units.c',
  'workspace.c',
  'yaml.c',
)
