sources += files(
  'chart.c',
  'concern.c',
  'html.c',
  'reader.c',
  'runs.c',
  'style.c',
  'summary.c',
  'text.c',
  'tree.c',
)
