package document

import (
	"bytes"
	"unicode"
	"unicode/utf8"
	"uuid"

	"github.com/cespare/xxhash/v2"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/names"
)

// KeysField holds the terms that the search layer looks up. Each is a short
// hash of the company, a Kind and a value. The hash keeps a company's terms
// together in the dictionary, so a prefix, fuzzy or substring query walks those
// alone and the index needs no n-grams. It is no access control: two companies
// can share a hash.
const KeysField = "Keys"

// Kind says what the value of a key is.
type Kind byte

// The kinds of key.
const (
	// Spelling is one word of the name, as names.Words gives it.
	Spelling Kind = 'w'
	// Skeleton is one of the names.Skeletons of such a word.
	Skeleton Kind = 's'
	// FullName is the likeliest skeleton of every word, each after WordMark,
	// with PartMark after the surname and after the first name:
	// ".sidorov/.ivan/.petroviC". It tells which word stands where.
	FullName Kind = 'n'
	// Phone is the digits of the number, country code first.
	Phone Kind = 'p'
	// Email is the whole address in lower case.
	Email Kind = 'e'
)

// The separators inside a FullName key.
const (
	WordMark = '.'
	PartMark = '/'
)

// maxKey keeps a key below the 255 characters at which the tokenizer would
// split it, leaving a tail with no company hash.
const maxKey = 250

// KeyPrefix returns what every key of that company and kind starts with. It is
// ASCII letters and digits.
func KeyPrefix(company uuid.UUID, kind Kind) string {
	hash := companyHash(company)
	return string(append(hash[:], byte(kind)))
}

// AnyKeyPrefix returns a regular expression for the KeyPrefix of any company.
func AnyKeyPrefix(kind Kind) string { return "[0-9a-v]{4}" + string(kind) }

func companyHash(company uuid.UUID) (hash [4]byte) {
	const alphabet = "0123456789abcdefghijklmnopqrstuv"
	sum := xxhash.Sum64(company[:])
	for i := range hash {
		hash[i] = alphabet[sum>>(5*i)&31]
	}
	return hash
}

// appendKeys appends the user's keys, each after one space.
func appendKeys(dst []byte, u *events.User, name nameWords) []byte {
	var emailBuffer, skeletonBuffer, fullBuffer [128]byte
	hash := companyHash(u.CompanyID)
	full := fullBuffer[:0]
	for i, words := range [...][]byte{name.last, name.first, name.middle} {
		if i > 0 {
			full = append(full, PartMark)
		}
		for len(words) > 0 {
			word, _, _ := bytes.Cut(words[1:], []byte{' '})
			words = words[1+len(word):]
			dst = appendKey(dst, hash, Spelling, word)
			skeleton, ok := names.AppendRussianSkeleton(skeletonBuffer[:0], word)
			if !ok {
				readings := names.Skeletons(string(word))
				skeleton = append(skeleton, readings[0]...)
				for _, other := range readings[1:] {
					dst = appendKey(dst, hash, Skeleton, []byte(other))
				}
			}
			dst = appendKey(dst, hash, Skeleton, skeleton)
			full = append(append(full, WordMark), skeleton...)
		}
	}
	dst = appendKey(dst, hash, FullName, full)
	dst = appendKey(dst, hash, Phone, []byte(phoneDigits(u)))

	email := emailBuffer[:0]
	for _, r := range u.Email {
		if r > ' ' && !unicode.IsSpace(r) {
			email = utf8.AppendRune(email, unicode.ToLower(r))
		}
	}
	return appendKey(dst, hash, Email, email)
}

func appendKey(dst []byte, hash [4]byte, kind Kind, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	dst = append(append(append(dst, ' '), hash[:]...), byte(kind))
	return append(dst, clip(value, maxKey-len(hash)-1)...)
}

// clip cuts value to at most limit UTF-16 units, which is what the engine counts.
func clip(value []byte, limit int) []byte {
	if len(value) <= limit {
		return value
	}
	for i, r := range string(value) {
		if limit--; r > 0xffff {
			limit--
		}
		if limit < 0 {
			return value[:i]
		}
	}
	return value
}
