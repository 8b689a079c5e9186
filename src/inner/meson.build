sources += files(
  'compare.c',
  'confine.c',
  'outer.c',
  'tend.c',
)
