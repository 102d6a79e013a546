name: changegate check
description: Traces migrations to everything that they would break, and fails unless the verdict is CLEAR.

inputs:
  files:
    description: The files to check, one a line.
    required: true
  catalog:
    description: A DataHub URL or metadata file. Without it, the catalog of changegate.yaml.
    default: ""
  dialect:
    description: The SQL dialect, where neither the files nor changegate.yaml make it plain.
    default: ""
  repo:
    description: The checked-out repo, to search its SQL and draft edits in it.
    default: "."
  format:
    description: "`github` annotates the pull request; `markdown` writes the job's summary."
    default: github

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        update-environment: false # the repo's own commands keep the repo's own Python

    - name: Install changegate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/changegate"
        "$RUNNER_TEMP/changegate/bin/python" -m pip install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    - name: Check
      shell: bash
      env:
        FILES: ${{ inputs.files }}
        CATALOG: ${{ inputs.catalog }}
        DIALECT: ${{ inputs.dialect }}
        REPO: ${{ inputs.repo }}
        FORMAT: ${{ inputs.format }}
      run: |
        files=()
        while IFS= read -r file; do
          if [ -n "$file" ]; then files+=("$file"); fi
        done <<< "$FILES"
        if [ "$FORMAT" = markdown ]; then exec >> "$GITHUB_STEP_SUMMARY"; fi
        "$RUNNER_TEMP/changegate/bin/changegate" check "--format=$FORMAT" \
          ${CATALOG:+"--catalog=$CATALOG"} ${DIALECT:+"--dialect=$DIALECT"} ${REPO:+"--repo=$REPO"} \
          -- "${files[@]}"
