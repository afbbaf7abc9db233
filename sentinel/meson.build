subdir('report')
subdir('commands')
subdir('http')

daemon_deps = [conf_dep, notify_dep, probe_dep, commands_dep, web_dep]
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

picketctl = executable('picketctl',
  files(
    'ctl/change.c',
    'ctl/cluster.c',
    'ctl/doctor.c',
    'ctl/explain.c',
    'ctl/fleet.c',
    'ctl/history.c',
    'ctl/main.c',
    'ctl/move.c',
    'ctl/options.c',
    'ctl/print.c',
    'ctl/remote.c',
    'ctl/salvage.c',
    'ctl/status.c',
    'ctl/watch.c',
    'ctl/webhooks.c',
  ),
  dependencies: notify_dep,
  install: true)
