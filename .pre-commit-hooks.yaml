- id: portkit
  name: validate patch modules
  description: Check the manifests, the series, the patches and the rules in patches/.
  entry: portkit list --check
  language: python
  # Deleting a file can break a module too, and pre-commit does not list deleted files.
  always_run: true
  pass_filenames: false
