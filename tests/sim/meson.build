sim_lib = static_library('sim',
  files(
    'checks.c',
    'faults.c',
    'fleet.c',
    'network.c',
    'picket.c',
    'promises.c',
    'replication.c',
    'scale.c',
    'server.c',
    'stock.c',
    'transport.c',
    'world.c',
  ),
  dependencies: election_dep)
sim_dep = declare_dependency(link_with: sim_lib, dependencies: election_dep)
sim_main = static_library('sim_main', 'main.c', dependencies: election_dep)
sim = executable('picket-sim', link_whole: sim_main, dependencies: sim_dep)

sanitizers = get_option('b_sanitize')
sim_seeds = sanitizers == 'none' ? 3000 : 300
foreach part : [0, 1]
  test('seeds-@0@'.format(part + 1), sim,
    args: ['--from', '@0@'.format(part * sim_seeds + 1), '--seeds', '@0@'.format(sim_seeds)],
    suite: 'sim', timeout: 600)
endforeach
test('dense', sim, args: ['--dense', '--seeds', '@0@'.format(sim_seeds / 2)], suite: 'sim', timeout: 600)
test('scale', sim, args: ['--scale', '1000'], suite: 'sim', timeout: 600)

# The sanitizers have nothing to add about a bug that was put there on purpose.
if sanitizers == 'none'
  test('planted-bugs', find_program('plant_bugs.py'),
    args: ['--cc', ' '.join(cc.cmd_array()), sim_main, sim_lib, election_lib, base_lib],
    suite: 'sim', timeout: 600)
endif
