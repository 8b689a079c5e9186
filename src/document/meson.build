sources += files(
  'build.c',
  'json.c',
  'node.c',
  'toml.c',
  'yaml.c',
)
