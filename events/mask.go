package events

import (
	"strings"
	"unicode/utf8"
)

const hidden = "***"

// MaskName keeps the first letter: И***.
func MaskName(name string) string {
	if name == "" {
		return ""
	}
	first, _ := utf8.DecodeRuneInString(name)
	return string(first) + hidden
}

// MaskPhone keeps the first digit and the last four of an E.164 number:
// +7***1234. Anything too short or too irregular to mask that way is hidden whole.
func MaskPhone(phone string) string {
	const shortest = len("+12345678")
	switch {
	case phone == "":
		return ""
	case len(phone) < shortest || !isE164(phone):
		return hidden
	}
	return phone[:2] + hidden + phone[len(phone)-4:]
}

// MaskEmail keeps the first letter and the domain: y***@example.com.
func MaskEmail(email string) string {
	at := strings.LastIndexByte(email, '@')
	if at < 0 {
		return MaskName(email)
	}
	return MaskName(email[:at]) + email[at:]
}

// isE164 reports whether s is a plus sign followed by digits only.
func isE164(s string) bool {
	digits, ok := strings.CutPrefix(s, "+")
	return ok && digits != "" && !strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
}
