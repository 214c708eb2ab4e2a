# Both hooks run on every commit, since any file may be a script that agent config runs.
- id: trust-diff
  name: coding-agent config
  description: Stop a commit that loosens coding-agent config, or that holds what an allowlist denies.
  entry: trust diff --base HEAD
  language: golang
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
- id: trust-diff-system
  name: coding-agent config
  description: The same, with the trust command that is already on PATH.
  entry: trust diff --base HEAD
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
