# The page's files become lists of bytes when the build is configured, which editing one of them brings about.
foreach name : ['icon.svg', 'index.html', 'page.css', 'page.js']
  configure_file(input: 'page' / name, output: name + '.bytes', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])
endforeach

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
