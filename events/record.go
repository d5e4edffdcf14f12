package events

import (
	"bytes"
	"encoding/base64"
	"slices"
	"uuid"
)

// Record is a Kafka record as the producer wrote it. A nil Value is Kafka's
// null, which is not the same as zero bytes.
type Record struct {
	Key     []byte
	Value   []byte
	Headers Headers
}

// Header is one Kafka record header.
type Header struct {
	Key   []byte
	Value []byte
}

// Headers are a record's headers in their original order.
type Headers []Header

// Get returns the last header of that name as text, or "". Letter case,
// hyphens and underscores in the name do not matter.
func (h Headers) Get(name string) string { return string(withoutMargins(h.value(nameOf(name)))) }

func (h Headers) value(n name) []byte {
	for _, header := range slices.Backward(h) {
		if nameOf(view(header.Key)) == n {
			return header.Value
		}
	}
	return nil
}

// KeyUsers are the users whom a record key can name. The second is set only for
// 16 raw bytes, which .NET writes in one order and everyone else in another.
type KeyUsers [2]uuid.UUID

// UsersOfKey reads a record key. Both users are uuid.Nil if it names nobody.
func UsersOfKey(key []byte) KeyUsers {
	const size = len(uuid.UUID{})
	if len(key) != size {
		text := unwrappedText(key)
		if id, ok := parseGUID(text); ok {
			return KeyUsers{id}
		}
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			key = decoded
		} else {
			key, _ = unframe(key)
		}
	}
	if len(key) != size || !bytes.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return KeyUsers{}
	}
	dotnet := uuid.UUID(key)
	slices.Reverse(dotnet[:4])
	slices.Reverse(dotnet[4:6])
	slices.Reverse(dotnet[6:8])
	return KeyUsers{dotnet, uuid.UUID(key)}
}

func checkKey(key []byte, user uuid.UUID) *Fault {
	if len(key) == 0 {
		return &Fault{Cause: CauseMissingKey, Reason: "the record has no key, so its order among the user's events is unknown"}
	}
	if named := UsersOfKey(key); user == uuid.Nil() || named[0] != user && named[1] != user {
		return &Fault{Cause: CauseKeyMismatch, Reason: "the key is not the UserId, as text or as 16 bytes"}
	}
	return nil
}
