package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
	"uuid"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/events"
)

const partitions = 6

// offsets has an offset for each partition.
type offsets map[int32]int64

func (t traffic) partitions() int32 {
	if t.twist == scattered {
		return 48
	}
	return partitions
}

// partitionOf is the partitioner of .NET's Kafka client.
func (t traffic) partitionOf(user int) int32 {
	return int32(crc32.ChecksumIEEE([]byte(userID(user).String())) % uint32(t.partitions()))
}

// ends returns the end offsets of a topic with the backlog and then more events.
func (d dataset) ends(more ...event) offsets {
	ends := offsets{}
	for _, e := range slices.Concat(d.backlog, more) {
		ends[d.traffic.partitionOf(e.user)]++
	}
	return ends
}

func (o offsets) sum() (total int) {
	for _, offset := range o {
		total += int(offset)
	}
	return total
}

// envelope is an event as the identity service writes it.
type envelope struct {
	MessageID       uuid.UUID `json:"MessageId"`
	EventType       string
	ContractVersion int
	CreatedAt       time.Time
	Payload         struct {
		UserID  uuid.UUID `json:"UserId"`
		Version int64
		Name    struct {
			FirstName  string
			MiddleName *string
			LastName   string
		}
		PhoneNumber, Email, Type, Status string
		CompanyID                        uuid.UUID `json:"CompanyId"`
		UpdatedAt                        time.Time
	}
}

func (e event) messageID() uuid.UUID { return makeID(messageIDs, e.user, e.version) }

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (t traffic) record(topic string, e event) (*kgo.Record, error) {
	u := t.snapshot(e.user, e.version)
	m := envelope{MessageID: e.messageID(), EventType: "pin.identity.user-upserted", ContractVersion: 1, CreatedAt: time.Now().UTC()}
	p := &m.Payload
	p.UserID, p.Version, p.CompanyID, p.UpdatedAt = u.ID, u.Version, u.CompanyID, u.UpdatedAt
	p.Name.FirstName, p.Name.MiddleName, p.Name.LastName = u.FirstName, orNull(u.MiddleName), u.LastName
	p.PhoneNumber, p.Email, p.Type, p.Status = u.Phone, u.Email, u.Type, u.Status

	// Both processors refuse each kind of bad record.
	cutShort := false
	switch {
	case !e.bad:
	case e.user%3 == 0:
		p.Version = 0
	case e.user%3 == 1:
		p.UserID = userID(e.user + 1)
	default:
		cutShort = true
	}
	value, err := json.Marshal(&m)
	if padding := t.size - len(value) - len(`,"Note":""`); padding > 0 {
		value = fmt.Appendf(value[:len(value)-1], `,"Note":"%s"}`, strings.Repeat("a note. ", padding/8+1)[:padding])
	}
	if cutShort {
		value = value[:len(value)/2]
	}
	return &kgo.Record{Topic: topic, Partition: t.partitionOf(e.user), Key: []byte(u.ID.String()), Value: value}, err
}

func (m *envelope) user() events.User {
	p := &m.Payload
	u := events.User{
		ID: p.UserID, Version: p.Version, CompanyID: p.CompanyID, UpdatedAt: p.UpdatedAt,
		FirstName: p.Name.FirstName, LastName: p.Name.LastName, Phone: p.PhoneNumber, Email: p.Email, Type: p.Type, Status: p.Status,
	}
	if p.Name.MiddleName != nil {
		u.MiddleName = *p.Name.MiddleName
	}
	return u
}

// loadTopic creates a topic with the backlog. It is not compacted, so that every contender reads the same records.
func (b *bench) loadTopic(ctx context.Context, undo *undoList, topic string, d dataset) error {
	if _, err := b.admin.CreateTopic(ctx, d.traffic.partitions(), 1, map[string]*string{"cleanup.policy": new("delete")}, topic); err != nil {
		return err
	}
	undo.onClose(b.topicRemover(topic))
	return b.produce(ctx, topic, d.traffic, d.backlog, func(int) {})
}

func (b *bench) topicRemover(topics ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := b.admin.DeleteTopics(ctx, topics...)
		return err
	}
}

// A producer with a codec fills batches of a megabyte, as .NET's client does by default.
var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// produce appends the events, calling before with each one's place, and waits until the broker has them all.
func (b *bench) produce(ctx context.Context, topic string, t traffic, list []event, before func(i int)) error {
	producer := b.kafka
	if t.codec != "" {
		var err error
		producer, err = kgo.NewClient(kgo.SeedBrokers(b.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(codecs[t.codec]), kgo.MaxBufferedBytes(200<<20))
		if err != nil {
			return err
		}
		defer producer.Close()
	}
	promise := kgo.AbortingFirstErrPromise(producer)
	for i, e := range list {
		before(i)
		record, err := t.record(topic, e)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		producer.Produce(ctx, record, promise.Promise())
	}
	return promise.Err()
}

// unread returns how many records before ends a group has not committed.
func (b *bench) unread(ctx context.Context, group, topic string, ends offsets) (int64, error) {
	commits, err := b.admin.FetchOffsets(ctx, group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, err
	}
	var total int64
	for partition, end := range ends {
		commit, _ := commits.Lookup(topic, partition)
		total += max(0, end-max(0, commit.At))
	}
	return total, nil
}

func (b *bench) ends(ctx context.Context, topic string) (offsets, error) {
	ends := offsets{}
	listed, err := b.admin.ListEndOffsets(ctx, topic)
	listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
	return ends, errors.Join(err, listed.Error())
}
