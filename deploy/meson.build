# What `meson install` adds to the two programs.
datadir = get_option('datadir')

install_data('sentinel.conf', install_dir: datadir / 'picket')
install_subdir('two-datacenters', install_dir: datadir / 'picket')
install_subdir('twemproxy', install_dir: datadir / 'picket')
install_subdir('monitoring', install_dir: datadir / 'picket')
install_subdir('../docs', install_dir: datadir / 'doc/picket', strip_directory: true)

install_data('systemd/sysusers.conf', rename: 'picket.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/tmpfiles.conf', rename: 'picket.conf', install_dir: 'lib/tmpfiles.d')
foreach unit, names : {
  'picket.service': {'FILE': 'sentinel', 'STATE': 'picket'},
  'picket@.service': {'FILE': '%i', 'STATE': 'picket-%i'},
}
  configure_file(input: 'systemd/picket.service.in', output: unit,
    configuration: names + {'BINDIR': get_option('prefix') / get_option('bindir')},
    install_dir: get_option('unitdir'))
endforeach

# These are made from the programs' --help, so a cross build that cannot run them goes without.
if meson.can_run_host_binaries()
  fill = find_program('manual/fill.py')
  scdoc = find_program('scdoc', native: true)
  foreach page : ['picket.8', 'picketctl.1']
    text = custom_target(input: 'manual' / page + '.scd', output: page + '.scd',
      command: [fill, picket, picketctl, '@INPUT@'], capture: true)
    custom_target(input: text, output: page, command: scdoc, feed: true, capture: true,
      install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1])
  endforeach
  foreach completion : [
    ['picket.bash', 'picket', 'bash-completion/completions'],
    ['picketctl.bash', 'picketctl', 'bash-completion/completions'],
    ['picket.zsh', '_picket', 'zsh/site-functions'],
    ['picket.fish', 'picket.fish', 'fish/vendor_completions.d'],
    ['picketctl.fish', 'picketctl.fish', 'fish/vendor_completions.d'],
  ]
    custom_target(input: 'manual' / completion[0], output: completion[1],
      command: [fill, picket, picketctl, '@INPUT@'], capture: true,
      install: true, install_dir: datadir / completion[2])
  endforeach
endif
