package sinks

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/usersync/usersync/events"
)

// LetterFormat is the version of the dead letter format.
const LetterFormat = 1

// The headers that a dead letter has after the original ones.
const (
	HeaderFormat          = "dead-letter-format"
	HeaderErrorCode       = "error-code"
	HeaderErrorMessage    = "error-message"
	HeaderSourceTopic     = "source-topic"
	HeaderSourcePartition = "source-partition"
	HeaderSourceOffset    = "source-offset"
	// HeaderCut marks a letter that holds less than the original record.
	HeaderCut = "truncated"
)

// Origin is a record's place in the source topic.
type Origin struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Letter is a record that could not be applied, with the reason.
type Letter struct {
	Record  events.Record
	Origin  Origin
	Code    string
	Message string
	Cut     bool
}

// Encode returns the letter as it is stored in the dead letter topic.
func (l *Letter) Encode() events.Record {
	record := l.Record
	record.Headers = slices.Clip(record.Headers)
	add := func(key, value string) {
		record.Headers = append(record.Headers, events.Header{Key: []byte(key), Value: []byte(value)})
	}
	add(HeaderFormat, strconv.Itoa(LetterFormat))
	add(HeaderErrorCode, l.Code)
	add(HeaderErrorMessage, l.Message)
	add(HeaderSourceTopic, l.Origin.Topic)
	add(HeaderSourcePartition, strconv.Itoa(int(l.Origin.Partition)))
	add(HeaderSourceOffset, strconv.FormatInt(l.Origin.Offset, 10))
	if l.Cut {
		add(HeaderCut, "true")
	}
	return record
}

// DecodeLetter is the inverse of Encode. It reports false for a record that Encode did not write.
func DecodeLetter(record events.Record) (Letter, bool) {
	// The original headers may use the same names; ours start at the last format header.
	start := len(record.Headers) - 1
	for start >= 0 && string(record.Headers[start].Key) != HeaderFormat {
		start--
	}
	if start < 0 {
		return Letter{}, false
	}
	added := record.Headers[start:]
	record.Headers = record.Headers[:start:start]
	partition, partitionErr := strconv.ParseInt(added.Get(HeaderSourcePartition), 10, 32)
	offset, offsetErr := strconv.ParseInt(added.Get(HeaderSourceOffset), 10, 64)
	return Letter{
		Record:  record,
		Origin:  Origin{Topic: added.Get(HeaderSourceTopic), Partition: int32(partition), Offset: offset},
		Code:    added.Get(HeaderErrorCode),
		Message: added.Get(HeaderErrorMessage),
		Cut:     added.Get(HeaderCut) != "",
	}, partitionErr == nil && offsetErr == nil
}

// Halve cuts the letter for a topic that refused its size: whichever of the
// value, the key and the original headers is largest loses half. It reports
// false when nothing is left to cut.
func (l *Letter) Halve() bool {
	r := &l.Record
	headerBytes := 0
	for _, h := range r.Headers {
		headerBytes += 1 + len(h.Key) + len(h.Value)
	}
	switch max(len(r.Value), len(r.Key), headerBytes) {
	case 0:
		return false
	case len(r.Value):
		r.Value = r.Value[:len(r.Value)/2]
	case len(r.Key):
		r.Key = r.Key[:len(r.Key)/2]
	default:
		r.Headers = r.Headers[:len(r.Headers)/2]
	}
	l.Cut = true
	return true
}

// Detach copies the record, so that a waiting letter does not keep a whole fetch response in memory.
func (l *Letter) Detach() {
	r := &l.Record
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i] = events.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
}
