base_lib = static_library('base',
  files(
    'address.c',
    'buffer.c',
    'error.c',
    'glob.c',
    'memory.c',
    'resp.c',
    'resp_write.c',
    'text.c',
    'words.c',
  ),
  include_directories: root)
base_dep = declare_dependency(link_with: base_lib, include_directories: root)
