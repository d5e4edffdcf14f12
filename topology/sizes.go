package topology

import "github.com/IBM/sarama"

// mostScaled is the number of partitions past which a size would be too small to be of use.
const mostScaled = 96

// scale shrinks a size that suits one of the contract's six partitions, so that more of them take no more memory.
func scale(size, partitions int) int {
	return size * sourcePartitions / min(max(partitions, sourcePartitions), mostScaled)
}

// scaleFetches shrinks what a consumer reads ahead. sarama fixes that before
// the assignment is known, so partitions is all that the replica could own.
func scaleFetches(c *sarama.Config, partitions int) *sarama.Config {
	c.ChannelBufferSize = scale(c.ChannelBufferSize, partitions)
	c.Consumer.Fetch.Default = int32(scale(int(c.Consumer.Fetch.Default), partitions))
	c.Consumer.Fetch.MaxBytes = int32(scale(int(c.Consumer.Fetch.MaxBytes), partitions))
	return c
}
