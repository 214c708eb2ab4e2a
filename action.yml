name: trustgate
description: Judge a pull request's coding-agent config against its base, and against your allowlist.

inputs:
  base:
    description: The revision to compare with. The default is the first parent of a pull request's merge commit.
    default: HEAD^1
  path:
    description: The folder to judge.
    default: .
  fail-on:
    description: The level that fails the job, of deny, looser and any.
    default: looser
  allowlist:
    description: The https:// or oci:// source of an allowlist to apply.
  key:
    description: The list's public key, in PEM. Take it from a variable, never from the branch under test.
  identity:
    description: The identity of a keyless signer, in place of a key.
  issuer:
    description: The OIDC issuer of that identity.
  min-serial:
    description: The oldest serial of the list to accept.
    default: "0"
  provenance:
    description: Whether to verify the publishers in trust.lock first, as a list that names publishers needs.
    default: "false"

outputs:
  sarif:
    description: The path of the findings in SARIF. It is set even when they fail the job.
    value: ${{ steps.judge.outputs.sarif }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version: stable
        cache: false
    # The version is the one that the workflow names after the @.
    - name: Build
      shell: bash
      run: |
        commands=(./cmd/trust)
        if [ "$NEEDS_NETWORK" = true ]; then commands+=(./cmd/trust-supply); fi
        GOWORK=off CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/trustgate/" "${commands[@]}"
      env:
        NEEDS_NETWORK: ${{ inputs.allowlist != '' || inputs.provenance == 'true' }}
    # Inputs reach the script as variables, so that none can be read as shell code.
    - name: Judge
      id: judge
      shell: bash
      run: |
        out=$RUNNER_TEMP/trustgate
        if [ -n "$ALLOWLIST" ]; then
          signer=(--identity "$IDENTITY" --issuer "$ISSUER")
          if [ -n "$KEY" ]; then
            printf '%s\n' "$KEY" > "$out/list.pub"
            signer=(--key "$out/list.pub")
          fi
          "$out/trust" allowlist add "${signer[@]}" --min-serial "$MIN_SERIAL" -- "$ALLOWLIST"
        fi
        if [ "$PROVENANCE" = true ]; then "$out/trust" verify --provenance -- "$FOLDER"; fi
        judge() { "$out/trust" diff --base "$BASE" --fail-on "$FAIL_ON" --format "$1" -- "$FOLDER"; }
        status=0
        judge sarif > "$out/trust.sarif" || status=$?
        if [ -s "$out/trust.sarif" ]; then
          echo "sarif=$out/trust.sarif" >> "$GITHUB_OUTPUT"
          judge markdown >> "$GITHUB_STEP_SUMMARY" || true
        fi
        exit "$status"
      env:
        BASE: ${{ inputs.base }}
        FOLDER: ${{ inputs.path }}
        FAIL_ON: ${{ inputs.fail-on }}
        ALLOWLIST: ${{ inputs.allowlist }}
        KEY: ${{ inputs.key }}
        IDENTITY: ${{ inputs.identity }}
        ISSUER: ${{ inputs.issuer }}
        MIN_SERIAL: ${{ inputs.min-serial }}
        PROVENANCE: ${{ inputs.provenance }}
