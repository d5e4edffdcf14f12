package events

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/segmentio/asm/utf8"
	"github.com/segmentio/encoding/json"
)

// Limits on a record's value. One that is past them is refused unparsed.
const (
	MaxValueBytes = 512 << 10
	MaxDepth      = 64
)

// wireEvent takes both spellings in one pass: an envelope, and a bare payload
// whose metadata is in the headers. Leaves stay raw, because each processor
// judges only the fields that it reads.
type wireEvent struct {
	MessageID       json.RawMessage `json:"MessageId"`
	EventType       json.RawMessage
	ContractVersion json.RawMessage
	CreatedAt       json.RawMessage
	Payload         wirePayload
	wirePayload
}

var wireEvents = sync.Pool{New: func() any { return new(wireEvent) }}

type wirePayload struct {
	UserID      json.RawMessage `json:"UserId"`
	Version     json.RawMessage
	Name        struct{ FirstName, MiddleName, LastName json.RawMessage }
	PhoneNumber json.RawMessage
	Email       json.RawMessage
	Type        json.RawMessage
	Status      json.RawMessage
	CompanyID   json.RawMessage `json:"CompanyId"`
	UpdatedAt   json.RawMessage
}

// parse fills w from value. After a fault w.EventType is still set if it could
// be read: an event of another type owes nothing to this payload's shape.
// The parser's own errors quote their input, so none is passed on.
func (w *wireEvent) parse(value []byte) *Fault {
	if len(value) > MaxValueBytes {
		return &Fault{CauseTooLarge, fmt.Sprintf("the value has %d bytes; the limit is %d", len(value), MaxValueBytes)}
	}
	value = bytes.TrimSpace(bytes.TrimPrefix(value, byteOrderMark))
	switch {
	case !utf8.Valid(value):
		return &Fault{CauseUnreadable, "the value is not UTF-8"}
	case !bytes.HasPrefix(value, []byte("{")):
		return &Fault{CauseUnreadable, "the value is not a JSON object"}
	case tooDeep(value):
		return &Fault{CauseTooDeep, fmt.Sprintf("the value nests deeper than %d levels", MaxDepth)}
	}
	if rest, err := json.Parse(value, w, json.ZeroCopy); err == nil && len(rest) == 0 {
		return nil
	}
	var head struct{ EventType json.RawMessage }
	if json.Unmarshal(value, &head) != nil {
		w.EventType = nil
		return &Fault{CauseUnreadable, "the value is not valid JSON"}
	}
	w.EventType = head.EventType
	return &Fault{CauseUnreadable, "Payload and Name must be JSON objects"}
}

func tooDeep(value []byte) bool {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= MaxDepth {
		return false
	}
	for tokens := json.NewTokenizer(value); tokens.Next(); {
		if tokens.Depth >= MaxDepth && (tokens.Delim == '{' || tokens.Delim == '[') {
			return true
		}
	}
	return false
}

// scalar returns a JSON string's text or another value's literal; null and an absent field give "".
func scalar(raw json.RawMessage) string {
	switch {
	case len(raw) == 0 || raw[0] == 'n':
		return ""
	case raw[0] != '"':
		return view(raw)
	case bytes.IndexByte(raw, '\\') < 0:
		return view(raw[1 : len(raw)-1])
	}
	return view(json.Unescape(raw))
}

// view returns b as a string without copying it. Most snapshots of a backlog are dropped unread.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// isText reports whether raw is a JSON string, null or absent.
func isText(raw json.RawMessage) bool {
	return len(raw) == 0 || raw[0] == 'n' || raw[0] == '"'
}

// wholeNumber reads 5, 5.0 and 5e0 alike.
func wholeNumber(text string) (int64, bool) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	const exactInFloat = 1 << 53
	f, err := strconv.ParseFloat(text, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) < exactInFloat
}

// Parsing accepts fractional seconds after any of these.
var timeLayouts = [...]string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05 Z07:00", time.DateOnly,
}

// timestamp reads a time that nothing depends on, so an unreadable one is only noted.
func timestamp(text string) (time.Time, Note) {
	t, ok := ParseTime(text)
	if !ok {
		return t, NoteUnreadableTime
	}
	return t, 0
}

// ParseTime reads ISO 8601, as UTC where there is no zone. Empty text gives the zero time.
func ParseTime(text string) (time.Time, bool) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, true
	}
	if date := len(time.DateOnly); len(text) > date && text[date] != 'T' || strings.HasSuffix(text, "z") {
		text = strings.ToUpper(text)
		if len(text) > date && text[date] == ' ' {
			text = text[:date] + "T" + text[date+1:]
		}
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return KnownTime(t), true
		}
	}
	return time.Time{}, false
}

// KnownTime returns t in UTC, or the zero time for what means unknown: year 1,
// which is .NET's default, and years that ISO 8601 cannot write.
func KnownTime(t time.Time) time.Time {
	t = t.UTC()
	if year := t.Year(); year <= 1 || year > 9999 {
		return time.Time{}
	}
	return t
}
