sources += files(
  'config.c',
  'config_judge.c',
  'config_merge.c',
  'index.c',
  'index_file.c',
  'object.c',
  'pattern.c',
  'repo.c',
  'staged.c',
  'todo.c',
)
