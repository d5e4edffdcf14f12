package topology

import "github.com/IBM/sarama"

// mostSharing is the number of partitions past which a share is too small to be of use.
const mostSharing = 96

// share scales a size that suits one of the contract's six partitions, so that more of them take no more memory.
func share(size, partitions int) int {
	return size * sourcePartitions / min(max(partitions, sourcePartitions), mostSharing)
}

// sharingReads scales what a consumer reads ahead. sarama fixes that before
// the assignment is known, so partitions is all that the replica could own.
func sharingReads(c *sarama.Config, partitions int) *sarama.Config {
	c.ChannelBufferSize = share(c.ChannelBufferSize, partitions)
	c.Consumer.Fetch.Default = int32(share(int(c.Consumer.Fetch.Default), partitions))
	return c
}
