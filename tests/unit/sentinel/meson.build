units = {
  'acl': [commands_dep],
  'arguments': [daemon_dep],
}
