loop_fixture = declare_dependency(sources: files('loop.c'), dependencies: net_dep)
pair_fixture = declare_dependency(sources: files('pair.c'), dependencies: loop_fixture)
units = {
  'connection': [pair_fixture],
  'file': [loop_fixture],
  'resolver': [loop_fixture],
  'tls': [pair_fixture],
}
