# For the pre-commit framework. The guard asks git what is staged: the framework's own list leaves out deletions.
- id: git-locks-guard
  name: git locks guard
  description: Refuse a commit of paths that someone else holds. Needs git-locks on the PATH.
  entry: git locks guard
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
