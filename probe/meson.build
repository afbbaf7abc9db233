probe_lib = static_library('probe',
  files(
    'channel.c',
    'command.c',
    'control.c',
    'gossip.c',
    'info_cache.c',
    'info_parse.c',
    'order.c',
    'probe.c',
    'rights.c',
    'salvage.c',
    'stream_filter.c',
    'topology_parse.c',
    'vault.c',
  ),
  dependencies: [net_dep, election_dep])
probe_dep = declare_dependency(link_with: probe_lib, dependencies: [net_dep, election_dep])
