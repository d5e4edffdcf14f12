package tables

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"uuid"
)

// Format is the newest version of the row encoding:
//
//	format, flags, message count, former count   one byte each
//	Version, Offset                              uvarints
//	Resets, Floor                                uvarints, from format 2
//	Messages                                     8 bytes each, big-endian
//	Routing, if flagged, then Former             16 bytes each
//
// A row that has never been reset is written in format 1.
const Format = 2

const (
	flagDeleted = 1 << iota
	flagRouting
)

const (
	headerSize = 4
	digestSize = 8
	idSize     = len(uuid.UUID{})
)

// lastFormat is the highest that there will be. Text starts with a higher byte.
const lastFormat = 9

// ErrNoRow is a value that no release has written.
var ErrNoRow = errors.New("not a table row")

// numbers returns the fields that a format has as uvarints.
func (r *Row) numbers(format byte) []*int64 {
	return []*int64{&r.Version, &r.Offset, &r.Resets, &r.Floor}[:2*format]
}

// Encode returns the row in the oldest format that holds it.
func (r *Row) Encode() []byte {
	messages := r.Messages[:]
	if end := slices.Index(messages, 0); end >= 0 {
		messages = messages[:end]
	}
	data := make([]byte, headerSize, headerSize+8+len(messages)*digestSize+(1+len(r.Former))*idSize)
	data[0], data[2], data[3] = 1, byte(len(messages)), byte(len(r.Former))
	if r.Resets > 0 {
		data[0] = 2
	}
	if r.Deleted {
		data[1] |= flagDeleted
	}
	for _, number := range r.numbers(data[0]) {
		data = binary.AppendUvarint(data, uint64(*number))
	}
	for _, message := range messages {
		data = binary.BigEndian.AppendUint64(data, message)
	}
	if r.Routing != uuid.Nil() {
		data[1] |= flagRouting
		data = append(data, r.Routing[:]...)
	}
	for _, routing := range r.Former {
		data = append(data, routing[:]...)
	}
	return data
}

// Decode reads a row.
func (r *Row) Decode(data []byte) error {
	if len(data) < headerSize || data[0] == 0 || data[0] > lastFormat {
		return ErrNoRow
	}
	if data[0] > Format {
		return fmt.Errorf("table row has format %d and this release reads up to %d: run the release that wrote it, or a later one", data[0], Format)
	}
	format, flags, messages, former := data[0], data[1], int(data[2]), int(data[3])
	*r = Row{Deleted: flags&flagDeleted != 0}
	data = data[headerSize:]
	for _, field := range r.numbers(format) {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			return ErrNoRow
		}
		*field, data = int64(value), data[size:]
	}

	routings := former
	if flags&flagRouting != 0 {
		routings++
	}
	if messages > maxMessages || len(data) != messages*digestSize+routings*idSize {
		return ErrNoRow
	}
	for i := range messages {
		r.Messages[i], data = binary.BigEndian.Uint64(data), data[digestSize:]
	}
	if routings > former {
		r.Routing, data = uuid.UUID(data), data[idSize:]
	}
	for ; len(data) > 0; data = data[idSize:] {
		r.Former = append(r.Former, uuid.UUID(data))
	}
	return nil
}
