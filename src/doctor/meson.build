sources += files(
  'apart.c',
  'features.c',
  'files.c',
  'network.c',
  'patient.c',
  'processes.c',
  'walls.c',
)
