- id: changegate
  name: changegate
  description: Finds what the staged migrations would break.
  language: python
  entry: changegate check --repo=.
  files: '(?i)(^|/)(migrations?|migrate|changelogs?|drizzle)/.*\.sql$|(^|/)(V\d[\d._]*|R)__[^/]*\.sql$|\.up\.sql$'
  # A rollback alone is no change.
  exclude: '(?i:(^|[./])(down|undo|rollback)\.sql$)|(^|/)U\d[\d._]*__'
  # One migration may create what the next alters, so all are read in one run.
  require_serial: true
