#!/bin/sh
# Runs each fuzz target of some packages (all, by default) for FUZZTIME, one after another, and goes on after a failure.
# go test keeps a failing input in the package's testdata/fuzz, where it then runs as a test.
set -eu

# Minimising takes a minute by default for each input that reaches new code, which would leave little time for fuzzing.
minimise=100x

listed=$(go test -list '^Fuzz' "${@:-./...}")
# go test lists a package's targets, and then names the package.
targets=$(echo "$listed" | awk '/^Fuzz/ { names[count++] = $1 } /^ok/ { while (count) print $2 ":" names[--count] }')
failed=
for target in $targets; do
	echo "=== $target"
	go test "${target%:*}" -run '^$' -fuzz "^${target#*:}\$" -fuzztime "${FUZZTIME:-10m}" -fuzzminimizetime $minimise ||
		failed="$failed $target"
done
if [ -n "$failed" ]; then
	echo "failed:$failed" >&2
	exit 1
fi
