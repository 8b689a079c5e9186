# Each target, its further files, and the functions that it replaces with INSTEAD_OF.
targets = {
  'dns': {},
  'docker': {},
  'git_config': {},
  'git_files': {'files': 'no_gate.c'},
  'http': {},
  'lines': {},
  'masking': {},
  'messages': {'files': 'no_terminal.c', 'replaced': ['clone', 'getpgid', 'kill', 'mmap64']},
  'probe_report': {},
  'records': {},
  'redaction': {},
  'references': {},
  'scan': {},
  'tls': {},
  'toml': {},
}
# By no_disk.c, for all.
replaced = ['access', 'lstat64', 'open64', 'open_dir_no_links', 'open_no_links', 'path_resolve',
            'read_file', 'read_file_no_links', 'stat64', 'write_all']

# Clang does not define __SANITIZE_ADDRESS__, by which base/mem.c guards each piece of kept memory.
flags = ['-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', '-D__SANITIZE_ADDRESS__',
         '-fsanitize-address-globals-dead-stripping', '-gline-tables-only']
traced = static_library('traced', sources, 'fuzz.c', 'no_disk.c',
                        c_args: flags, include_directories: headers, dependencies: libraries)
foreach name, own : targets
  # A function that a target defines itself wins over berm's.
  link_args = ['-fsanitize=fuzzer', '-Wl,--gc-sections,-z,start-stop-gc,-z,muldefs']
  foreach function : replaced + own.get('replaced', [])
    link_args += '-Wl,--wrap=' + function
  endforeach
  executable(name, name + '.c', own.get('files', []), link_with: traced, link_args: link_args,
             c_args: flags, include_directories: headers, dependencies: libraries)
endforeach
