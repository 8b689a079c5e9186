sources += files(
  'agent_settings.c',
  'caches.c',
  'credentials.c',
  'cves.c',
  'devcontainer_features.c',
  'host_access.c',
  'places.c',
  'presets.c',
  'toolchains.c',
  'trigger_match.c',
  'triggers.c',
  'variables.c',
)
