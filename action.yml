name: seatrial
description: Tests Model Context Protocol servers
inputs:
  args:
    description: What follows `seatrial`, such as `check -- python server.py`. With none, it is only put on the PATH
    default: ""
  working-directory:
    description: Where it runs
    default: .
  reports:
    description: Whether to annotate the pull request and write the job's summary
    default: "true"
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/identify"
    - if: steps.source.outputs.key
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/seatrial
        key: seatrial-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - if: steps.source.outputs.key
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/install"
    - if: inputs.args
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SEATRIAL_ACTION_ARGS: ${{ inputs.args }}
        SEATRIAL_ACTION_REPORTS: ${{ inputs.reports }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action/run"
