generate = executable('generate-seccomp', 'seccomp/generate.c',
  c_args: '-D_GNU_SOURCE',
  include_directories: include_directories('..'),
  dependencies: dependency('libseccomp', version: '>=2.5', native: true),
  native: true)

sources += custom_target('seccomp-programs',
  output: 'programs.c',
  command: [generate, host_machine.cpu_family(), '@OUTPUT@'])

sources += files(
  'boundary.c',
  'caches.c',
  'consultant.c',
  'covers.c',
  'diagnose.c',
  'errand.c',
  'init.c',
  'job.c',
  'landlock.c',
  'launch.c',
  'layers.c',
  'listener.c',
  'lockdown.c',
  'mount_api.c',
  'mounts.c',
  'network.c',
  'parent.c',
  'sources.c',
  'spent.c',
)
