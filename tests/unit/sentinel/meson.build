units = {
  'arguments': [daemon_dep],
}
