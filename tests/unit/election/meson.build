story_dep = declare_dependency(
  link_with: static_library('story', 'story.c', dependencies: [sim_dep, check_dep]),
  dependencies: sim_dep)

units = {
  'choice': [story_dep],
  'data': [story_dep],
  'lineage': [election_dep],
  'message': [election_dep],
  'restarts': [story_dep],
  'upkeep': [story_dep],
  'votes': [story_dep],
}

test('election/does-no-io', find_program('does_no_io.py'), args: [election_lib, base_lib], suite: 'unit')
