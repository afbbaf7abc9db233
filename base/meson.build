base_lib = static_library('base',
  files(
    'address.c',
    'error.c',
    'memory.c',
    'text.c',
  ),
  include_directories: root)
base_dep = declare_dependency(link_with: base_lib, include_directories: root)
