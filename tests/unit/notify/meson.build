units = {
  'formats': [notify_dep],
  'log': [notify_dep],
  'outbox': [notify_dep],
  'webhooks': [notify_dep],
}
