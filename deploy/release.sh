#!/usr/bin/env bash
# Builds an archive for each platform, and a .deb for each Linux one, in $DIST or else dist/.
set -euo pipefail
umask 022

version=${1-}
if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
	echo "usage: $0 VERSION [OS/ARCH...], such as: $0 0.1.0 linux/amd64" >&2
	exit 2
fi
shift
supported=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
platforms=("${@:-${supported[@]}}")
for platform in "${platforms[@]}"; do
	if [[ " ${supported[*]} " != *" $platform "* ]]; then
		echo "$0: $platform is not one of ${supported[*]}" >&2
		exit 2
	elif [[ $platform == linux/* ]] && ! command -v dpkg-deb >/dev/null; then
		echo "$0: $platform needs dpkg-deb; install the package dpkg" >&2
		exit 1
	fi
done

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$root"

# build OS/ARCH puts static programs in $work/OS/ARCH.
build() {
	[[ -d $work/$1 ]] || CGO_ENABLED=0 GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath \
		-ldflags "-s -w -X dynring/cmd/internal/cli.release=$version" -o "$work/$1/" ./cmd/...
}

# copy_docs FOLDER keeps the layout, so that the links between the pages work.
copy_docs() {
	mkdir -p "$1/deploy"
	cp -R README.md CHANGELOG.md docs "$1"
	cp -R deploy/dynring.service deploy/monitoring "$1/deploy"
}

pack_archive() {
	local name=dynring_${version}_${1%/*}_${1#*/}
	copy_docs "$work/$name"
	cp "$work/$1"/* "$work/$name"
	tar -C "$work" --owner=0 --group=0 -czf "$dist/$name.tar.gz" "$name"
	echo "$dist/$name.tar.gz"
}

pack_deb() {
	local arch=${1#*/} program
	local tree=$work/deb-$arch
	mkdir -p "$tree"/{DEBIAN,usr/{bin,lib/systemd/system}} \
		"$tree"/usr/share/{bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
	cp "$work/$1"/* "$tree/usr/bin"
	cp deploy/dynring.service "$tree/usr/lib/systemd/system"
	copy_docs "$tree/usr/share/doc/dynring"
	build "$host"
	for program in dynd dynctl; do
		"$work/$host/$program" completion bash >"$tree/usr/share/bash-completion/completions/$program"
		"$work/$host/$program" completion zsh >"$tree/usr/share/zsh/vendor-completions/_$program"
		"$work/$host/$program" completion fish >"$tree/usr/share/fish/vendor_completions.d/$program.fish"
	done
	install -m 755 deploy/debian/postinst deploy/debian/prerm "$tree/DEBIAN"
	# To dpkg, 1.0.0~rc1 comes before 1.0.0, and 1.0.0-rc1 after it.
	sed -e "s/@VERSION@/$(tr - '~' <<<"$version")/" -e "s/@ARCH@/$arch/" -e "s/@SIZE@/$(du -sk "$tree" | cut -f1)/" \
		deploy/debian/control >"$tree/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$tree" "$dist/dynring_${version}_$arch.deb" >/dev/null
	echo "$dist/dynring_${version}_$arch.deb"
}

host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
for platform in "${platforms[@]}"; do
	build "$platform"
	pack_archive "$platform"
	[[ $platform != linux/* ]] || pack_deb "$platform"
done
cd "$dist"
shasum -a 256 "dynring_${version}_"* >"dynring_$version.sha256"
