package shard

type partitionCompaction struct{}

type shardCompaction struct{}

func (p *Partition) compactIfDue() {}
