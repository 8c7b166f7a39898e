name: report

on: pull_request

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  report:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      pull-requests: write  # for the comment
    defaults:
      run:
        shell: bash
        working-directory: .
    env:
      INSTALL: --constraint constraints.txt --editable .
    steps:
      # The first parent of a pull request's merge commit is its base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: xargs python -m pip install --quiet <<< "$INSTALL"

      # Give this step your DVC remote's credentials as `env`, and the report step too.
      - name: Reproduce up to evaluate
        run: |
          dvc pull --allow-missing --force || echo "DVC could not pull everything."
          if ! dvc repro evaluate; then
            git checkout -- .
            # Without the data there is still a report. With it, a failure is real.
            source=$(python -c 'from testonce.base.params import load; print(load().data.source)')
            test ! -e "$source"
          fi

      - name: Write the report
        run: |
          testonce report HEAD^1 > "$RUNNER_TEMP/report.md"
          cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"

      # A fork's pull request has no right to comment; it has the job summary.
      - name: Post it as one comment
        if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          export MARK="<!-- testonce: $GITHUB_WORKFLOW -->"
          { echo "$MARK"; cat "$RUNNER_TEMP/report.md"; } > "$RUNNER_TEMP/comment.md"
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$RUNNER_TEMP/comment.md"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/comment.md"
          fi

      - name: Check the test score
        if: ${{ !cancelled() }}
        run: testonce check
