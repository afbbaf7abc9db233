ev_dep = cc.find_library('ev', has_headers: 'ev.h')
net_needs = [base_dep, ev_dep, dependency('openssl', version: '>= 3.0'), dependency('libcares'), dependency('threads'),
  dependency('jansson'), dependency('zlib')]
net_lib = static_library('net',
  files(
    'clock.c',
    'connection.c',
    'crowd.c',
    'file.c',
    'journal.c',
    'journal_file.c',
    'listener.c',
    'network.c',
    'resolver.c',
    'socket.c',
    'tls.c',
    'tls_stream.c',
    'worker.c',
  ),
  dependencies: net_needs)
net_dep = declare_dependency(link_with: net_lib, dependencies: net_needs)
