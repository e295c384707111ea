# Penstock's configuration. docs/configuration.md, in /usr/share/doc/penstock, has every key.
# After a change: penstock config check /etc/penstock/penstock.yaml, then systemctl restart penstock.
# ${NAME} takes a value from the environment, which the service reads from /etc/penstock/penstock.env.

data_dir: /var/lib/penstock

# Each broker of a cluster needs its own. It cannot change after the first start.
node_id: 1

# Every listener is on loopback. Set up TLS and logins before you open one to a network.
kafka:
  listen_addr: 127.0.0.1:9092
  # advertised_addr: broker-1.example:9092
  # tls: {cert_file: /etc/penstock/cert.pem, key_file: /etc/penstock/key.pem}

# Publishing over HTTP, and the schema registry.
listen_addr: 127.0.0.1:8080

# The console, the metrics and the probes.
admin:
  listen_addr: 127.0.0.1:9644

# auth:
#   enabled: true
#   superusers: [{name: root, password: "${ROOT_PASSWORD}"}]

# storage:
#   # One directory on each drive, owned by the user penstock.
#   local_wal_root: [/mnt/nvme0/wal, /mnt/nvme1/wal]
#   mode: object_store
#   durable: {backend: s3, root: "s3://history/penstock"}

# topic_defaults:
#   num.partitions: 6
#   retention.ms: 604800000
