scratch_dep = declare_dependency(
  link_with: static_library('unit_scratch', 'scratch.c', dependencies: [check_dep, net_dep]),
  compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: conf_dep)
units = {'config': [scratch_dep], 'journal': [scratch_dep], 'store': [scratch_dep]}
