project('picket', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['warning_level=2', 'buildtype=release', 'b_ndebug=false', 'b_pie=true'])

cc = meson.get_compiler('c')
if not cc.version().version_compare(cc.get_id() == 'gcc' ? '>= 16' : '>= 22')
  error('Picket needs GCC 16 or clang 22, and this is @0@ @1@. Name another compiler in CC.'.format(
    cc.get_id(), cc.version()))
endif
add_project_arguments(
  '-std=gnu23', # the c_std option of Debian 12's meson does not know it
  '-D_GNU_SOURCE',
  '-DPICKET_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
  language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
# A distribution builds with --buildtype=plain and brings its own flags.
if get_option('hardening') and get_option('optimization') in ['2', '3', 's']
  add_project_arguments(
    '-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3',
    cc.get_supported_arguments('-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection'),
    language: 'c')
  add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')
endif
root = include_directories('.')

# In the order that includes may point: a layer sees only those above it.
subdir('base')
subdir('net')
subdir('election')
subdir('conf')
subdir('notify')
subdir('probe')
subdir('sentinel')
subdir('deploy')

if get_option('tests')
  subdir('tests/sim')
  subdir('tests/unit')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
