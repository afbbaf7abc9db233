workplace_dep = declare_dependency(sources: files('workplace.c'), dependencies: conf_dep)

# 'name': [dependencies] builds fuzz_<name>.c, which starts from the files in seeds/<name>/.
fuzzers = {
  'config': [workplace_dep],
  'hello': [election_dep],
  'info': [probe_dep],
  'question': [election_dep],
  'reply': [base_dep],
  'request': [base_dep],
  'state': [workplace_dep],
  'stream': [probe_dep],
  'topology': [probe_dep],
}

foreach name, needs : fuzzers
  fuzzer = executable('fuzz_' + name, 'fuzz_@0@.c'.format(name), link_args: '-fsanitize=fuzzer', dependencies: needs)
  test(name, files('run'), args: ['--short', fuzzer], suite: 'fuzz', timeout: 300)
  test(name + '-long', files('run'), args: ['--long', fuzzer], suite: 'fuzz-long', timeout: 900)
endforeach

add_test_setup('short', exclude_suites: 'fuzz-long', is_default: true)
