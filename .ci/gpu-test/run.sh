#!/usr/bin/env bash
usage() {
	cat <<'END'
Runs Spillway's tests on a GPU. It needs no Go, only xz or Python to unpack them.

  run.sh [TEST FLAGS]       run the tests, for example with -test.v -test.run Evict
  run.sh spillway [ARGS]    run the command
  run.sh unpack DIR         only unpack: DIR/bin/spillway, DIR/src/PACKAGE/package.test

  PACKAGES               a regular expression that picks packages, such as '^(engine|gpuobject)$'
  JOBS                   how many processes run at a time (default 1). With more, large packages are cut into
                         parts, so choose tests with TESTS. Those that need the card to themselves run last.
  TESTS                  a regular expression that picks tests
  WRAPPER                a command to run each binary under, such as
                         'compute-sanitizer --target-processes all --error-exitcode 1 --report-api-errors no'
                         (a user's kernel has its parameters counted by asking until the driver refuses)
  SPILLWAY_TEST_DEVICE   the device (default cuda)
  SPILLWAY_SHARED        the folder of outside test data (default: "shared" in or beside the checkout)
END
}
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
unpack() {
	local unxz=(xz -dc)
	command -v xz >/dev/null ||
		unxz=(python3 -c 'import lzma, shutil, sys; shutil.copyfileobj(lzma.open(sys.stdin.buffer), sys.stdout.buffer)')
	mkdir -p "$1"
	"${unxz[@]}" <"$here/tests.tar.xz" | tar -x --no-same-owner -C "$1"
}

case ${1:-} in
-h | --help) usage && exit ;;
unpack) unpack "${2:?name a folder}"; exit ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unpack "$work"
read -ra wrapper <<<"${WRAPPER:-}"
export PATH="$work/bin:$PATH"

if [[ ${1:-} == spillway ]]; then
	"${wrapper[@]}" "$@"
	exit
fi

export SPILLWAY_TEST_DEVICE=${SPILLWAY_TEST_DEVICE:-cuda}
for dir in "${SPILLWAY_SHARED:-}" "$here/../../shared" "$here/../../../shared"; do
	if [[ -d $dir ]]; then
		SPILLWAY_SHARED=$(cd "$dir" && pwd)
		export SPILLWAY_SHARED
		break
	fi
done

packages=$(grep -E "${PACKAGES:-.}" "$work/packages") || {
	echo "run.sh: PACKAGES matches none of: $(xargs <"$work/packages")" >&2
	exit 2
}
alone='DriverSees|FullCard'

# run_part PACKAGE NAME TESTS [TEST FLAGS]
run_part() {
	local package=$1 name=$2 tests=$3 start=$SECONDS result=ok
	shift 3
	(cd "$work/src/$package" && "${wrapper[@]}" ./package.test -test.timeout=10m -test.run "$tests" "$@") || { result=FAIL && touch "$work/failed"; }
	printf '%-4s  %s  %ds\n' "$result" "$name" $((SECONDS - start))
}

if ((${JOBS:-1} <= 1)); then
	for package in $packages; do run_part "$package" "$package" "${TESTS:-}" "$@"; done
	[[ ! -e $work/failed ]]
	exit
fi

# Each line has the number of a package's tests, the package, a name, and the tests of one part. One process compiles one kernel at a time.
for package in $packages; do
	(cd "$work/src/$package" && ./package.test -test.list "${TESTS:-.}") | awk -v p="$package" -v alone="$alone" -v jobs="$JOBS" '
		/^(Test|Example|Fuzz)/ { if ($0 ~ alone) print 0, p, p "/" $0, $0; else tests[n++] = $0 }
		END {
			parts = int((n + 19) / 20); if (parts > jobs / 2) parts = int(jobs / 2)
			for (i = 0; i < n; i++) part[i % parts] = part[i % parts] (i < parts ? "" : "|") tests[i]
			for (i = 0; i < parts; i++) print n, p, p (parts > 1 ? "/" i + 1 : ""), part[i]
		}'
done | sort -rns >"$work/parts"
while read -r count package name tests; do
	while (($(jobs -rp | wc -l) >= (count > 0 ? JOBS : 1))); do wait -n || true; done
	run_part "$package" "$name" "^($tests)\$" "$@" </dev/null 2>&1 | sed -u "s|^|$name: |" &
done <"$work/parts"
wait
[[ ! -e $work/failed ]]
