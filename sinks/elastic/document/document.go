// Package document is the shape of the search index: its mapping, the
// document that stands for a user, and the keys by which that user is found.
package document

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
	"uuid"

	"github.com/cespare/xxhash/v2"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/names"
)

// SchemaVersion is the document's. It changes with the keys, or with the skeleton rules behind them.
const SchemaVersion = 1

// Append appends the user's document as one line of JSON, with no newline.
func (p Profile) Append(dst []byte, u *events.User, indexedAt time.Time) []byte {
	dst = appendUUID(append(dst, `{"UserId":"`...), u.ID)
	dst = appendUUID(append(dst, `","CompanyId":"`...), u.CompanyID)
	dst = append(dst, '"')
	var words [192]byte
	name := wordsOf(words[:0], u)
	if p != Lean {
		dst = appendText(dst, "FirstName", u.FirstName)
		dst = appendText(dst, "MiddleName", u.MiddleName)
		dst = appendText(dst, "LastName", u.LastName)
		dst = appendTranslit(dst, name)
		dst = appendText(dst, "PhoneDigits", phoneDigits(u))
		dst = appendText(dst, "EmailPrefix", localPart(u.Email))
	}

	var keys [512]byte
	dst = append(dst, `,"`+KeysField+`":"`...)
	dst = append(appendEscaped(dst, appendKeys(keys[:0], u, name)), '"')

	dst = appendText(dst, "Type", u.Type)
	dst = appendText(dst, "Status", u.Status)
	dst = strconv.AppendBool(append(dst, `,"IsActive":`...), u.IsActive())
	dst = strconv.AppendInt(append(dst, `,"SchemaVersion":`...), SchemaVersion, 10)
	dst = appendTime(dst, "UpdatedAt", u.UpdatedAt)
	dst = appendTime(dst, "IndexedAt", indexedAt)
	dst = strconv.AppendInt(append(dst, `,"Version":`...), u.Version, 10)
	sum := checksum(u)
	dst = strconv.AppendInt(append(dst, `,"Digest":`...), digest(sum, u.Version), 10)
	dst = hex.AppendEncode(append(dst, `,"Checksum":"`...), sum[:])
	return append(dst, `"}`...)
}

// Checksum digests what a document says about a user, apart from times and the
// version. The UserId salts it, so namesakes do not share one. The letter case
// of the type and the status does not count, since searches ignore it.
func Checksum(u *events.User) string {
	sum := checksum(u)
	return hex.EncodeToString(sum[:])
}

// Digest is the checksum and the version as a number that the engine can add
// up. It has 40 bits, so a sum of 8,192 is exact in the engine's float64.
func Digest(u *events.User) int64 { return digest(checksum(u), u.Version) }

func digest(sum [8]byte, version int64) int64 {
	return int64(xxhash.Sum64(binary.BigEndian.AppendUint64(append(make([]byte, 0, 16), sum[:]...), uint64(version))) >> 24)
}

func checksum(u *events.User) [8]byte {
	var buffer [320]byte
	input := append(append(buffer[:0], u.ID[:]...), u.CompanyID[:]...)
	for f, text := range u.Texts() {
		if f := events.Field(f); f != events.FieldType && f != events.FieldStatus {
			input = append(binary.AppendUvarint(input, uint64(len(*text))), *text...)
			continue
		}
		for _, r := range *text {
			input = utf8.AppendRune(input, unicode.ToLower(r))
		}
		input = append(input, 0xff) // never part of UTF-8
	}
	sum := sha256.Sum256(input)
	return [8]byte(sum[:8])
}

func phoneDigits(u *events.User) string { return strings.TrimPrefix(u.Phone, "+") }

func localPart(email string) string {
	if at := strings.LastIndexByte(email, '@'); at >= 0 {
		return email[:at]
	}
	return email
}

func appendUUID(dst []byte, id uuid.UUID) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	return append(append(append(dst, `,"`...), name...), `":"`...)
}

// appendText leaves an empty value out.
func appendText(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	return append(appendEscaped(appendName(dst, name), []byte(value)), '"')
}

// nameWords are the parts of a name as names.AppendWords gives them.
type nameWords struct{ first, middle, last []byte }

func wordsOf(buffer []byte, u *events.User) nameWords {
	first := names.AppendWords(buffer, u.FirstName)
	middle := names.AppendWords(first[len(first):], u.MiddleName)
	return nameWords{first, middle, names.AppendWords(middle[len(middle):], u.LastName)}
}

// appendTranslit writes the name in Latin letters. Doing this here spares the engine the ICU plugin.
func appendTranslit(dst []byte, name nameWords) []byte {
	dst = appendName(dst, "NameTranslit")
	for _, words := range [...][]byte{name.first, name.middle, name.last} {
		dst = names.AppendLatin(dst, words) // letters and digits, which need no escaping
	}
	return append(dst, '"')
}

// appendTime leaves out an unknown time, and one whose year the engine's date
// format cannot hold. The fixed width lets the mapping's first format read it,
// which costs the engine much less than its default with optional parts.
func appendTime(dst []byte, name string, t time.Time) []byte {
	t = t.UTC()
	if year := t.Year(); year <= 1 || year > 9999 {
		return dst
	}
	return append(t.AppendFormat(appendName(dst, name), "2006-01-02T15:04:05.000Z"), '"')
}

// appendEscaped writes the inside of a JSON string. Bytes that are not UTF-8
// would make the engine refuse the document, so they are replaced.
func appendEscaped(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		text = []byte(strings.ToValidUTF8(string(text), string(utf8.RuneError)))
	}
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), []byte{c})
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
