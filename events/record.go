package events

import (
	"bytes"
	"slices"
	"strings"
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
func (h Headers) Get(name string) string {
	for _, v := range slices.Backward(h) {
		if sameName(string(v.Key), name) {
			return string(bareText(v.Value))
		}
	}
	return ""
}

var nameSeparators = strings.NewReplacer("-", "", "_", "")

func sameName(a, b string) bool {
	return strings.EqualFold(nameSeparators.Replace(a), nameSeparators.Replace(b))
}

var byteOrderMark = []byte("\uFEFF")

// bareText strips what serializers put around a key or a header value.
func bareText(b []byte) []byte {
	if n := len(b); n > 0 && isAlphanumeric(b[0]) && isAlphanumeric(b[n-1]) {
		return b
	}
	return bytes.TrimSpace(bytes.Trim(bytes.TrimSpace(bytes.TrimPrefix(b, byteOrderMark)), `"`))
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

// UserKey returns the user whom a record key names.
func UserKey(key []byte) (uuid.UUID, bool) {
	id, err := uuid.Parse(view(bareText(key)))
	return id, err == nil && id != uuid.Nil()
}
