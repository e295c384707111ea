# The Debian package. build.sh sets the variables, and TREE is the tarball's content.
name: penstock
arch: ${ARCH}
version: ${DEB_VERSION}
version_schema: none
section: net
priority: optional
maintainer: The Penstock maintainers <maintainers@penstock.invalid>
license: Apache-2.0
description: |-
  Kafka-compatible broker
  Penstock serves Kafka's protocol from one static binary, and keeps history
  as segments, Parquet files or Iceberg tables.
recommends: [ca-certificates]
deb:
  predepends: [adduser]
scripts:
  preinstall: tools/dist/deb/preinst
  postinstall: tools/dist/deb/postinst
  preremove: tools/dist/deb/prerm
  postremove: tools/dist/deb/postrm

# /var/lib/penstock is not listed, so that dpkg never removes it.
contents:
  - {expand: true, src: "${TREE}/bin/penstock", dst: /usr/bin/penstock}
  - {expand: true, src: "${TREE}/penstock.service", dst: /usr/lib/systemd/system/penstock.service}
  - expand: true
    src: ${TREE}/penstock.yaml
    dst: /etc/penstock/penstock.yaml
    type: config
    file_info: {mode: 0640, group: penstock} # it may come to hold secrets
  - {expand: true, src: "${TREE}/completions/penstock.bash", dst: /usr/share/bash-completion/completions/penstock}
  - {expand: true, src: "${TREE}/completions/penstock.zsh", dst: /usr/share/zsh/vendor-completions/_penstock}
  - {expand: true, src: "${TREE}/completions/penstock.fish", dst: /usr/share/fish/vendor_completions.d/penstock.fish}
  - {expand: true, src: "${TREE}/monitoring/*", dst: /usr/share/penstock/monitoring/}
  - {expand: true, src: "${TREE}/LICENSE", dst: /usr/share/doc/penstock/copyright}
  - {expand: true, src: "${TREE}/THIRD-PARTY-NOTICES", dst: /usr/share/doc/penstock/THIRD-PARTY-NOTICES}
  - {expand: true, src: "${TREE}/*.md", dst: /usr/share/doc/penstock/}
  - {expand: true, src: "${TREE}/docs/*", dst: /usr/share/doc/penstock/docs/}
