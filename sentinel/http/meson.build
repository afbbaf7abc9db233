# libmicrohttpd is loaded at run time, and only if http-port is set.
web_deps = [commands_dep, report_dep,
  dependency('libmicrohttpd').partial_dependency(compile_args: true, includes: true)]
web_lib = static_library('web',
  files(
    'api.c',
    'feed.c',
    'gate.c',
    'routes.c',
    'web.c',
  ),
  dependencies: web_deps)
web_dep = declare_dependency(link_with: web_lib, dependencies: web_deps)
