subdir('report')
subdir('commands')

daemon_deps = [conf_dep, notify_dep, probe_dep, commands_dep]
daemon_lib = static_library('daemon',
  files(
    'arguments.c',
    'daemon.c',
    'dispute.c',
    'process.c',
    'settings.c',
  ),
  dependencies: daemon_deps)
daemon_dep = declare_dependency(link_with: daemon_lib, dependencies: daemon_deps)

picket = executable('picket', 'main.c', dependencies: daemon_dep, install: true)
