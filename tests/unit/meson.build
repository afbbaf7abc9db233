check_dep = dependency('check')
unit_main = static_library('unit_main', 'main.c', include_directories: root, dependencies: check_dep)

# Each layer's directory adds its programs: 'name': [dependencies] builds <layer>/test_<name>.c.
foreach layer : ['base', 'net', 'election', 'conf', 'notify', 'probe', 'sentinel']
  units = {}
  subdir(layer)
  foreach name, needs : units
    test(layer / name,
      executable('test_@0@_@1@'.format(layer, name), layer / 'test_@0@.c'.format(name),
        link_with: unit_main, dependencies: [check_dep, needs]),
      suite: 'unit', timeout: 300)
  endforeach
endforeach
