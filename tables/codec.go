package tables

import (
	"encoding/binary"
	"errors"
	"fmt"
	"uuid"
)

// Format is the version of the row encoding:
//
//	format, flags, message count, former count   one byte each
//	Version, Offset                              uvarints
//	Messages                                     8 bytes each, big-endian
//	Company, if flagged, then Former             16 bytes each
const Format = 1

const (
	flagDeleted = 1 << iota
	flagCompany
)

const (
	headerSize = 4
	digestSize = 8
	idSize     = len(uuid.UUID{})
)

var errDamagedRow = errors.New("damaged table row: something other than usersync writes to the table topic")

// MarshalBinary encodes the row in the current Format.
func (r *Row) MarshalBinary() ([]byte, error) {
	data := make([]byte, headerSize, headerSize+8+len(r.Messages)*digestSize+(1+len(r.Former))*idSize)
	data[0], data[2], data[3] = Format, byte(len(r.Messages)), byte(len(r.Former))
	if r.Deleted {
		data[1] |= flagDeleted
	}
	data = binary.AppendUvarint(data, uint64(r.Version))
	data = binary.AppendUvarint(data, uint64(r.Offset))
	for _, message := range r.Messages {
		data = binary.BigEndian.AppendUint64(data, message)
	}
	if r.Company != uuid.Nil() {
		data[1] |= flagCompany
		data = append(data, r.Company[:]...)
	}
	for _, company := range r.Former {
		data = append(data, company[:]...)
	}
	return data, nil
}

// UnmarshalBinary decodes a row.
func (r *Row) UnmarshalBinary(data []byte) error {
	if len(data) < headerSize {
		return errDamagedRow
	}
	if data[0] != Format {
		return fmt.Errorf("table row has format %d and this release reads %d: run the release that wrote it, or a later one", data[0], Format)
	}
	flags, messages, former := data[1], int(data[2]), int(data[3])
	*r = Row{Deleted: flags&flagDeleted != 0}
	data = data[headerSize:]
	for _, field := range [...]*int64{&r.Version, &r.Offset} {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			return errDamagedRow
		}
		*field, data = int64(value), data[size:]
	}

	companies := former
	if flags&flagCompany != 0 {
		companies++
	}
	if len(data) != messages*digestSize+companies*idSize {
		return errDamagedRow
	}
	if messages > 0 {
		r.Messages = make([]uint64, messages)
	}
	for i := range r.Messages {
		r.Messages[i], data = binary.BigEndian.Uint64(data), data[digestSize:]
	}
	if companies > former {
		r.Company, data = uuid.UUID(data), data[idSize:]
	}
	for ; len(data) > 0; data = data[idSize:] {
		r.Former = append(r.Former, uuid.UUID(data))
	}
	return nil
}

// Codec is goka's codec for a table of *Row.
type Codec struct{}

// Encode implements goka.Codec.
func (Codec) Encode(value any) ([]byte, error) { return value.(*Row).MarshalBinary() }

// Decode implements goka.Codec.
func (Codec) Decode(data []byte) (any, error) {
	row := new(Row)
	return row, row.UnmarshalBinary(data)
}
