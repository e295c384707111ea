package config

const sharedStore = "storage: {mode: shared_fs, durable: {root: /mnt}}\n"
