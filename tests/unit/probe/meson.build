rig_fixture = declare_dependency(sources: files('rig.c'), dependencies: [loop_fixture, probe_dep])
units = {
  'info': [probe_dep],
  'node': [rig_fixture],
  'salvage': [rig_fixture],
  'stream_filter': [probe_dep],
}
