#!/usr/bin/env bash
# Builds a tarball and a Debian package for each of $ARCHS into $DIST, with their checksums. Run it as make dist.
set -euo pipefail
cd "$(dirname "$0")/../.."
: "${ARCHS:?}" "${DIST:?}" "${NFPM:?}"
umask 022
export LC_ALL=C GOOS=linux

# The tag v1.2.0 gives 1.2.0, and its third successor 1.2.0+3.g0123abc, which dpkg sorts after it.
version_from_git() {
	if git describe --tags --match 'v[0-9]*' >/dev/null 2>&1; then
		git describe --tags --match 'v[0-9]*' | sed -E 's/-([0-9]+)-(g[0-9a-f]+)$/+\1.\2/'
	elif git rev-parse HEAD >/dev/null 2>&1; then
		echo "0.0.0+$(git rev-list --count HEAD).g$(git rev-parse --short HEAD)"
	fi
}

version=${VERSION:-$(version_from_git)}
version=${version#v}
if [[ ! $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]]; then
	echo "the version is '$version': give one such as make dist VERSION=1.2.0" >&2
	exit 1
fi

# Every file carries the commit's time, so that one commit gives the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

mkdir -p "$DIST"
dist=$(realpath "$DIST")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

tree_name() { echo "penstock_${version}_linux_$1"; }

compile() {
	GOARCH=$1 go build ${TRIMPATH:+-trimpath} -o "$stage/$(tree_name "$1")/bin/penstock" \
		-ldflags "-s -w -X github.com/penstock-io/penstock/core/version.release=$version" ./cmd/penstock
}

# fill puts everything but the binary into a tree. The tarball is that tree, and nfpm.yaml picks from it.
fill() {
	local arch=$1 tree=$2 shell
	mkdir "$tree/completions"
	for shell in bash zsh fish; do
		"$native" completion "$shell" >"$tree/completions/penstock.$shell"
	done
	GOARCH=$arch tools/dist/notices.sh >"$tree/THIRD-PARTY-NOTICES"
	install -m 644 LICENSE README.md CHANGELOG.md tools/dist/penstock.{service,yaml} "$tree"
	install -m 644 -D -t "$tree/monitoring" tools/monitoring/{alerts.yaml,dashboard.json}
	install -m 644 -D -t "$tree/docs" docs/*.{md,png,svg}
}

for arch in $ARCHS; do
	compile "$arch"
done
# Only a binary for this machine can print the completions.
native=$stage/$(tree_name "$(go env GOHOSTARCH)")/bin/penstock
[[ -x $native ]] || compile "$(go env GOHOSTARCH)"

files=()
for arch in $ARCHS; do
	name=$(tree_name "$arch") deb=penstock_${version}_$arch.deb
	fill "$arch" "$stage/$name"
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"$dist/$name.tar.gz"
	# To dpkg, 1.2.0~rc1 comes before 1.2.0.
	TREE=$stage/$name ARCH=$arch DEB_VERSION=${version//-/\~} "$NFPM" package --config tools/dist/nfpm.yaml --target "$dist/$deb" >/dev/null
	files+=("$name.tar.gz" "$deb")
done
cd "$dist"
sha256sum "${files[@]}" | tee SHA256SUMS
