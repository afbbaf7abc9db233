# libcurl is loaded at run time, and only if a webhook is configured.
notify_deps = [base_dep, net_dep, election_dep, dependency('jansson'), dependency('libcrypto'), dependency('threads'),
  dependency('libcurl').partial_dependency(compile_args: true, includes: true)]
notify_lib = static_library('notify',
  files(
    'courier.c',
    'endpoint.c',
    'expendable.c',
    'formats.c',
    'history.c',
    'history_record.c',
    'http.c',
    'incidents.c',
    'json_text.c',
    'log.c',
    'metrics.c',
    'outbox.c',
    'report.c',
    'scripts.c',
    'timer.c',
    'turns.c',
    'webhooks.c',
  ),
  dependencies: notify_deps)
notify_dep = declare_dependency(link_with: notify_lib, dependencies: notify_deps)
