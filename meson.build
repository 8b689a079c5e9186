project('berm', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: [
    'c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized',
  ])

cc = meson.get_compiler('c')
# The sanitizers' runtimes cannot be linked statically.
static = get_option('b_sanitize') == 'none'

add_project_arguments(
  '-D_GNU_SOURCE', '-DBERM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wwrite-strings',
    '-Wundef', '-Wvla', '-Wimplicit-fallthrough', '-Wpointer-arith', '-Wold-style-definition',
    '-fstack-protector-strong', '-fstack-clash-protection',
    '-ffunction-sections', '-fdata-sections'),
  language: 'c')
if static and get_option('optimization') != '0'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif

libraries = [
  dependency('json-c', static: static),
  dependency('yaml-0.1', static: static),
  dependency('libcares', static: static),
  dependency('libmd', static: static),
  dependency('threads'),
]

# Each folder may use only those before it.
sources = []
foreach folder : [
  'base',
  'document',
  'catalog',
  'git',
  'state',
  'changes',
  'audit',
  'configs',
  'net',
  'limits',
  'checks',
  'scan',
  'admission',
  'hooks',
  'policy',
  'plan',
  'agent',
  'sandbox',
  'inner',
  'stdio',
  'gate',
  'landing',
  'live',
  'verify',
  'supervisor',
  'doctor',
  'report',
  'cli',
]
  subdir('src' / folder)
endforeach

headers = include_directories('src')
core = declare_dependency(
  link_with: static_library('berm', sources, include_directories: headers, dependencies: libraries),
  include_directories: headers,
  dependencies: libraries)

static_link = ['-static-pie', '-Wl,--gc-sections,-z,relro,-z,now']
# Fewer pages to read at each start. A C library that lacks the name cannot apply them.
if cc.has_header_symbol('elf.h', 'DT_RELR')
  static_link += cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs')
endif

executable('berm', 'src/cli/main.c',
  dependencies: core,
  link_args: static ? static_link : [],
  install: true)

if get_option('unit_tests')
  subdir('tests/unit')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
