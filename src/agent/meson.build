sources += files(
  'copies.c',
  'home_files.c',
  'keeper.c',
  'login.c',
  'merge.c',
  'store.c',
)
