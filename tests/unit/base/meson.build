units = {
  'glob': [base_dep],
  'resp': [base_dep],
  'text': [base_dep],
  'words': [base_dep],
}
