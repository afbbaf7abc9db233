report_deps = [conf_dep, notify_dep, probe_dep]
report_lib = static_library('report',
  files(
    'clusters.c',
    'findings.c',
    'reports.c',
    'salvage.c',
    'status.c',
  ),
  dependencies: report_deps)
report_dep = declare_dependency(link_with: report_lib, dependencies: report_deps)
