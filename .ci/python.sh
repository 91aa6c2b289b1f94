#!/usr/bin/env bash
# Checks the Python files with ruff, and all but tests with mypy. Run it from the repository's root.
set -euo pipefail
# These have no annotations.
untyped='^(bench/(load/peer|peers/(programs|run|sparse|stream|xt))|engine/testdata/oracle/oracle|internal/cell/testdata/values)\.py$'
mapfile -t files < <(git ls-files --cached --others --exclude-standard '*.py' | grep -Ev "$untyped")
ruff check --config .ci/ruff.toml --no-cache "${files[@]}"
ruff format --config .ci/ruff.toml --no-cache --diff "${files[@]}"
# Each folder is a program of its own. Its libraries need not be installed.
printf '%s\n' "${files[@]}" | grep -Ev '(^|/)test_[^/]*$|_test\.py$|/conftest\.py$' | xargs dirname | sort -u | while read -r folder; do
	printf '%s\n' "${files[@]}" | grep -E "^$folder/[^/]*$" | grep -Ev '/test_[^/]*$|_test\.py$' |
		xargs mypy --strict --python-version 3.12 --ignore-missing-imports --follow-imports=skip --cache-dir=/dev/null
done
