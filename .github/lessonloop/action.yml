name: Install lessonloop
description: Installs lessonloop from the default branch, with nothing that is not locked and hashed.
inputs:
  parts:
    description: Any of `redactor`, `sandbox`, `client` and `setup-cache`, with spaces between them.
runs:
  using: composite
  steps:
    # A change cannot bring its own judge. Only one that names a new source here is checked by that one.
    - name: Install lessonloop
      id: install
      shell: bash
      env:
        LESSONLOOP_SOURCE: "."
        TRUSTED: refs/remotes/origin/${{ github.event.repository.default_branch || github.ref_name }}
        PARTS: ${{ inputs.parts }}
        PIP_DISABLE_PIP_VERSION_CHECK: "1"
      run: |
        from=$(git rev-parse --verify "$TRUSTED") copy=$RUNNER_TEMP/trusted venv=$RUNNER_TEMP/venv
        git grep -qF "$LESSONLOOP_SOURCE" "$from" -- .github/lessonloop/action.yml || from=HEAD
        git ls-tree -r --name-only "$from" .github/lessonloop "$LESSONLOOP_SOURCE" | while read -r file; do
          git cat-file blob "$from:$file" | install -D /dev/stdin "$copy/$file" # no filter, so no Git LFS
        done
        cd "$copy" && python3.12 -I -m venv "$venv"
        sed '/^# part:/q' .github/lessonloop/requirements.txt > "$venv/core.txt"
        "$venv/bin/pip" install -q --no-deps --no-compile --only-binary :all: --require-hashes -r "$venv/core.txt"
        "$venv/bin/pip" install -q --no-deps --no-compile --no-index --no-build-isolation "$LESSONLOOP_SOURCE"
        "$venv/bin/python" -I -m lessonloop.setup.parts .github/lessonloop/requirements.txt "$TRUSTED" "$PARTS"
    - if: steps.install.outputs.cache-key # what a pull request saves is shown to it alone
      uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.install.outputs.cache-key }}
        path: ${{ steps.install.outputs.cache-path }}
