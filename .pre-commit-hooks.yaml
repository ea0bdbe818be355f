# Each run reads the whole project around the files that it is given, so one run is better than several at once.
- id: spawnfix-check
  name: spawnfix check
  description: Report code that cannot be sent to a spawned worker process.
  entry: spawnfix check
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: spawnfix-apply
  name: spawnfix apply
  description: Fix code that cannot be sent to a spawned worker process, and report what remains.
  entry: spawnfix apply
  language: python
  types_or: [python, jupyter]
  require_serial: true
