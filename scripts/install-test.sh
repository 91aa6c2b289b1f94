#!/usr/bin/env bash
# Usage: install-test.sh, from the repository's root.
# Installs the last commit outside the checkout, in each way that users do, and runs it:
# from the archive of "make dist", from the wheel, by pip and by "go install" from a git URL, and as a library of another module.
# The URL is a local one, and the dependencies come from this machine's module cache or, where that lacks one, from its proxy.
set -euo pipefail
go=${GO:-go}
python=${PYTHON:-python3}
module=$("$go" list -m)
version=v0.999.0
work=$(mktemp -d)
trap 'chmod -R u+w "$work" && rm -rf "$work"' EXIT

git init --quiet "$work/repo"
git archive HEAD | tar -x -C "$work/repo"
git -C "$work/repo" add --all
git -C "$work/repo" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet --message release
git -C "$work/repo" -c tag.gpgsign=false tag "$version"

# expect TITLE PATTERN COMMAND...
expect() {
	local title=$1 pattern=$2 output
	shift 2
	output=$("$@")
	grep -Eq -- "$pattern" <<<"$output" || { printf 'FAIL %s: nothing matches %s in:\n%s\n' "$title" "$pattern" "$output" >&2 && exit 1; }
	echo "ok   $title"
}

# With no penalty, y = 2 x + 1 is fitted exactly.
mkdir "$work/home"
printf 'x,y\n1,3\n2,5\n3,7\n4,9\n' >"$work/home/line.csv"
check_command() {
	expect "$1: version" "^spillway $version " "$2" version
	expect "$1: ridge" '^w1 (2\.0$|2\.000000|1\.999999)' env -i HOME="$work/home" "$2" run ridge data=line.csv lambda=0 --device cpu
}

cd "$work/home"
make --silent -C "$work/repo" dist GO="$go" >/dev/null
tar -xzf "$work"/repo/dist/spillway-"$version"-*.tar.gz
check_command archive "$PWD"/spillway-"$version"-*/spillway

# check_package TITLE WHAT installs the Python package beside NumPy, and runs the README's example.
check_package() {
	local home=$work/$1
	"$python" -m venv --system-site-packages --without-pip "$home"
	"$home/bin/python" -m pip install --quiet --no-index --no-cache-dir "$2"
	sed -n '/^```python$/,/^```$/{/^```/d;p}' "$work/repo/README.md" >"$home/example.py"
	expect "$1: the README's example" '^w = \[1\. 2\. 3\.\]$' env -i HOME="$work/home" SPILLWAY_DEVICE=cpu "$home/bin/python" "$home/example.py"
	check_command "$1" "$home/bin/spillway"
}

make --silent -C "$work/repo" wheel GO="$go" PYTHON="$python" >/dev/null
check_package wheel "$(echo "$work"/repo/dist/*.whl)"
check_package "pip-from-git" "git+file://$work/repo"

cache=$("$go" env GOMODCACHE)/cache/download
proxy=$("$go" env GOPROXY) # another module needs go.mod files that a build of this one never fetches
export GOPROXY=file://$cache,$proxy GOPRIVATE=$module GOSUMDB=off GOMODCACHE=$work/modules GOBIN=$work/bin GOWORK=off
export GOFLAGS='-trimpath -mod=mod' CGO_ENABLED=0 # as in the archive, so that the compiled dependencies serve again
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0=url.file://$work/repo.insteadOf GIT_CONFIG_VALUE_0=https://$module
"$go" install "$module/cmd/spillway@$version"
check_command "go install" "$GOBIN/spillway"

mkdir job
cd job
cp "$work/repo/examples/scoring/"{main.go,score.go} .
"$go" mod init example.invalid/job
"$go" mod edit -require "$module@$version"
"$go" build -o job .
mkdir in
printf '1,2\n3,1\n' >in/a.csv
printf '2\n-1\n0\n' >model.csv
./job -device cpu -model model.csv -in in -out out
expect "a module of its own" '^0\.5$' head -n 1 out/a.csv.scores.csv
