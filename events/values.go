package events

import (
	"crypto/sha1"
	"math"
	"strconv"
	"strings"
	"unicode"
	"uuid"
)

// isUnseen matches spaces, and the marks and controls that come along with pasted text.
func isUnseen(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Cf, r)
}

func trimmed(text string) string {
	if n := len(text); n == 0 || isAlphanumeric(text[0]) && isAlphanumeric(text[n-1]) {
		return text
	}
	return strings.TrimFunc(text, isUnseen)
}

// parseGUID reads .NET's formats N, D, B and P, and a URN.
func parseGUID(text string) (uuid.UUID, bool) {
	if id, err := uuid.Parse(text); err == nil {
		return id, true
	}
	id, err := uuid.Parse(strings.ToLower(strings.Trim(trimmed(text), `"(){} `)))
	return id, err == nil
}

// optionalID reads a GUID that may be absent, which gives uuid.Nil.
func optionalID(text string) (uuid.UUID, bool) {
	if trimmed(text) == "" {
		return uuid.Nil(), true
	}
	return parseGUID(text)
}

var oidNamespace = uuid.MustParse("6ba7b812-9dad-11d1-80b4-00c04fd430c8")

// messageID keeps a GUID and derives one from any other text, which could
// hold anything and so must not reach a log.
func messageID(text string) uuid.UUID {
	if id, err := uuid.Parse(text); err == nil {
		return id
	}
	if text == "" {
		return uuid.Nil()
	}
	// Version 5 of RFC 9562. Inbox marks and table rows hold the result.
	sum := sha1.Sum(append(oidNamespace[:], text...))
	sum[6], sum[8] = sum[6]&0x0f|0x50, sum[8]&0x3f|0x80
	return uuid.UUID(sum[:16])
}

// wholeNumber reads 5, 5.0 and 5e0 alike.
func wholeNumber(text string) (int64, bool) {
	if text = trimmed(text); text == "" || text[0] > '9' {
		return 0, false
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	const exactInFloat = 1 << 53
	f, err := strconv.ParseFloat(text, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) < exactInFloat
}
