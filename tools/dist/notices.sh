#!/usr/bin/env bash
# Prints the licences of everything that is linked into the penstock command. It fails for a module that has none.
set -euo pipefail
cd "$(dirname "$0")/../.."
shopt -s nullglob nocaseglob

echo "Penstock includes Go's standard library and the Go modules below, unmodified."
echo "The source of each module is public: go mod download MODULE@VERSION fetches it."

show() {
	printf '\n======== %s\n\n%s\n' "$1" "$(<"$2")"
}

# Debian's Go keeps its licence elsewhere. golang.org/x/sys has the same one.
show "Go's standard library" "$(go list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE"

# A replaced module is Penstock's own stand-in.
packages=$(go list -deps -f '{{with .Module}}{{if not (or .Main .Replace)}}{{.Path}}@{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/penstock | sort)
declare -A visited licensed
while IFS='|' read -r module root dir; do
	# A package may have terms of its own, in any directory up to its module's.
	while [[ $dir == "$root"* && ! -v visited[$dir] ]]; do
		visited[$dir]=1
		for file in "$dir"/{licen[cs]e,copying,notice,patents}*; do
			[[ -f $file && $file != *.go ]] || continue
			show "$module${file#"$root"}" "$file"
			licensed[$module]=1
		done
		dir=${dir%/*}
	done
	if [[ ! -v licensed[$module] ]]; then
		echo "$module has no licence file" >&2
		exit 1
	fi
done <<<"$packages"
