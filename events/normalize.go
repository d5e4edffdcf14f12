package events

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nyaruka/phonenumbers"
)

// Limits on text, in characters. Longer text is cut.
const (
	MaxNameLength  = 128
	MaxEmailLength = 320
)

// Normalize cleans u in place and reports what it had to change. Events and
// source rows both pass through it, so that they compare equal.
func (r *Rules) Normalize(u *User) Note {
	var notes Note
	for f, text := range u.Texts() {
		switch Field(f) {
		case FieldPhone:
		case FieldEmail:
			notes |= cleanText(text, MaxEmailLength)
		default:
			notes |= cleanText(text, MaxNameLength)
		}
	}

	if u.Phone = r.Phone(u.Phone); u.Phone == "" {
		notes |= NotePhoneDropped
	}
	u.Type = enumName(u.Type)
	if status := KnownStatus(u.Status); status != "" {
		u.Status = status
		return notes
	}
	return notes | NoteUnknownStatus
}

// cleanText trims *s, removes NUL, which PostgreSQL cannot store, and cuts it to limit characters.
func cleanText(s *string, limit int) Note {
	var notes Note
	if strings.IndexByte(*s, 0) >= 0 {
		*s, notes = strings.ReplaceAll(*s, "\x00", ""), NoteTextCut
	}
	*s = strings.TrimSpace(*s)
	if len(*s) > limit && utf8.RuneCountInString(*s) > limit {
		*s, notes = string([]rune(*s)[:limit]), NoteTextCut
	}
	return notes
}

// enumName spells agent and AGENT as .NET does by default: Agent.
func enumName(name string) string {
	if !strings.ContainsFunc(name, unicode.IsLower) {
		name = strings.ToLower(name)
	}
	if first, size := utf8.DecodeRuneInString(name); unicode.IsLower(first) {
		return string(unicode.ToUpper(first)) + name[size:]
	}
	return name
}

// Phone returns text in E.164, or "" if it is not a phone number.
func (r *Rules) Phone(text string) string {
	// Nearly every number is a Russian mobile in E.164, which parsePhone returns
	// unchanged at the price of all the rest of a record's handling.
	if len(text) == len("+79001234567") && strings.HasPrefix(text, "+79") && isE164(text) {
		return text
	}
	return r.parsePhone(text)
}

func (r *Rules) parsePhone(text string) string {
	text = plainPhone(text)
	number, err := phonenumbers.Parse(text, r.region)
	if err != nil {
		return ""
	}
	e164 := phonenumbers.Format(number, phonenumbers.E164)
	// The library lags behind new ranges, so a number of possible length passes
	// too, but only untouched: lenient parsing can yield someone else's number.
	if e164 == text && phonenumbers.IsPossibleNumberWithReason(number) == phonenumbers.IS_POSSIBLE {
		return e164
	}
	if !phonenumbers.IsValidNumber(number) {
		return ""
	}
	return e164
}

// plainPhone drops what cannot be seen, and the punctuation round a number. It never drops a letter or a digit.
func plainPhone(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case isUnseen(r) || unicode.Is(unicode.Variation_Selector, r):
			return -1
		case unicode.Is(unicode.Dash, r):
			return '-'
		}
		return r
	}, text)
	return strings.TrimFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '+' && r != '＋' })
}
