package search

import (
	"slices"
	"strings"
)

// number is a run of digits, however it was spaced and bracketed.
type number struct {
	digits        string
	international bool // began with a plus sign
	unbroken      bool // typed as digits alone, so it may belong to an email or a name
}

// Lengths in digits: a Russian number with its country code, and the least that tells one person from all others.
const wholeNumber, shortestWhole = len("79161234567"), 8

func digitsOf(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isDigit(r) }), "")
}

func endsNumber(token string) bool { return strings.ContainsAny(token[len(token)-1:], ",;/|") }

// appendDigits starts a number with the token, or continues the last one.
func appendDigits(numbers []number, token string, continues bool) []number {
	digits, international := digitsOf(token), strings.Contains(token, "+")
	if !continues || international || numbers[len(numbers)-1].isWholeRussian() {
		return append(numbers, number{digits, international, digits == token})
	}
	last := &numbers[len(numbers)-1]
	last.digits, last.unbroken = last.digits+digits, false
	return numbers
}

func (n number) isWholeRussian() bool {
	return len(n.digits) == wholeNumber && (n.digits[0] == '7' || n.digits[0] == '8' && n.digits[1] > '1' && !n.international)
}

// starts returns what the number may be with its country code.
func (n number) starts() []string {
	starts := []string{n.digits}
	if n.international {
		return starts
	}
	// Within Russia a number is dialled with 8 for +7, or with neither.
	starts = append(starts, "7"+n.digits)
	if rest, ok := strings.CutPrefix(n.digits, "8"); ok {
		starts = append(starts, "7"+rest)
	}
	// These stand for the plus sign when dialling from Russia, North America and most other countries.
	for _, exit := range []string{"810", "011", "00"} {
		if rest, ok := strings.CutPrefix(n.digits, exit); ok && len(rest) > shortestInside {
			starts = append(starts, rest)
		}
	}
	return starts
}

// whole looks for the number taken as complete.
func (n number) whole() (t tiers) {
	t.add(scoreExact, phones.equal(n.starts()...)...)
	// Abroad a 0 is dialled in place of the country code, or an 8, or both as in Belarus.
	for _, trunk := range []string{"80", "0", "8"} {
		if rest, ok := strings.CutPrefix(n.digits, trunk); ok && !n.international && len(rest) >= shortestWhole {
			if trunk != "8" || !n.isWholeRussian() {
				t.add(scorePhoneEnd, phones.have(endsWith, rest)...)
			}
			break
		}
	}
	return t
}

func (n number) tiers() tiers {
	t := n.whole()
	t.add(scorePhoneStart, phones.startWith(slices.Compact(n.starts())...)...)
	if !n.international && len(n.digits) >= shortestInside && !n.isWholeRussian() {
		t.add(scorePhoneEnd, phones.have(endsWith, n.digits)...)
		t.add(scorePhoneInside, phones.have(contains, n.digits)...)
	}
	if n.unbroken {
		t.add(scoreExact, spellings.equal(n.digits)...)
		if len(n.digits) >= shortestInside {
			t.add(scoreWordInsideMail, emails.have(containsBeforeAt, n.digits)...)
		}
	}
	return t
}
