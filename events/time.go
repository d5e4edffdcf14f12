package events

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// timeForms are tried in turn. A time with no zone is in UTC.
var timeForms = [...]func(string) (time.Time, bool){isoTime, countedTime, microsoftTime, writtenTime, structuredTime}

// ParseTime reads a time in any form that common serializers write. Empty text gives the zero time.
func ParseTime(text string) (time.Time, bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return KnownTime(t), true
	}
	if text = trimmed(text); text == "" || text == "0" {
		return time.Time{}, true
	}
	for _, form := range timeForms {
		if t, ok := form(text); ok {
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

// timestamp reads a time that nothing depends on, so an unreadable one is only noted.
func timestamp(text string) (time.Time, Note) {
	t, ok := ParseTime(text)
	if !ok {
		return t, NoteUnreadableTime
	}
	return t, 0
}

// firstLayout parses text by the first layout that fits. Each accepts a fraction after its seconds.
func firstLayout(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func isoTime(text string) (time.Time, bool) {
	const date = len(time.DateOnly)
	if len(text) < date || text[4] != '-' && text[8] != 'T' {
		return time.Time{}, false
	}
	text, _, _ = strings.Cut(strings.ToUpper(text), "[") // Java adds the zone's name to the offset
	if len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	return firstLayout(text, "2006-01-02T15:04:05", time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
		"2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 -0700 MST", "2006-01-02T15:04:05 UTC",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly, "20060102T150405Z0700", "20060102T150405")
}

// countedTime reads a count since an epoch. Between 2001 and 2100 no two units give the same number.
func countedTime(text string) (time.Time, bool) {
	const (
		earliest, latest = 1_000_000_000, 4_102_444_800 // Unix seconds
		ticksPerSecond   = 10_000_000
		ticksBefore1970  = 62_135_596_800 * ticksPerSecond // .NET counts from year 1
	)
	if text[0] > '9' {
		return time.Time{}, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || f < earliest || f > latest*1e3 {
			return time.Time{}, false
		}
		n = int64(f*1e3 + 0.5) // a fraction: the same time in the next finer unit
	}
	for _, unit := range [...]struct{ epoch, perSecond int64 }{{0, 1}, {0, 1e3}, {0, 1e6}, {0, 1e9}, {ticksBefore1970, ticksPerSecond}} {
		count := n - unit.epoch
		if seconds := count / unit.perSecond; n > 0 && earliest <= seconds && seconds < latest {
			return time.Unix(seconds, count%unit.perSecond*(1e9/unit.perSecond)), true
		}
	}
	return time.Time{}, false
}

// The offset says where the time was taken; the count is in UTC all the same.
var microsoftDate = regexp.MustCompile(`^\\?/Date\((-?\d{1,15})(?:[+-]\d{4})?\)\\?/$`)

func microsoftTime(text string) (time.Time, bool) {
	match := microsoftDate.FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	milliseconds, err := strconv.ParseInt(match[1], 10, 64)
	return time.UnixMilli(milliseconds), err == nil
}

// writtenTime reads what ToString gives in common cultures. It knows no zone by name but GMT,
// and takes a date with slashes only where the day and the month cannot be mistaken for each other.
func writtenTime(text string) (time.Time, bool) {
	text = strings.ReplaceAll(text, "\u202f", " ") // ICU puts it before AM and PM
	inAnyClock := func(date string) (time.Time, bool) {
		return firstLayout(text, date+" 15:04:05", date+" 15:04:05 Z07:00", date+" 15:04", date+" 3:04:05 PM", date+" 3:04:05 PM Z07:00", date)
	}
	if t, ok := firstLayout(text, "Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 -0700"); ok {
		return t, true
	}
	for _, date := range [...]string{"2.1.2006", "2006/1/2", "Jan 2, 2006,", "Jan 2, 2006"} {
		if t, ok := inAnyClock(date); ok {
			return t, true
		}
	}
	monthFirst, isMonthFirst := inAnyClock("1/2/2006")
	dayFirst, isDayFirst := inAnyClock("2/1/2006")
	if isMonthFirst {
		return monthFirst, !isDayFirst || dayFirst.Equal(monthFirst)
	}
	return dayFirst, isDayFirst
}

// structuredTime reads Jackson's array of a date's parts, Protobuf's Timestamp and DataContract's DateTimeOffset.
func structuredTime(text string) (time.Time, bool) {
	var parts []int
	if json.Unmarshal(bytesOf(text), &parts) == nil && len(parts) >= 3 {
		var p [7]int
		copy(p[:], parts)
		t := time.Date(p[0], time.Month(p[1]), p[2], p[3], p[4], p[5], p[6], time.UTC)
		return t, int(t.Month()) == p[1] && t.Day() == p[2]
	}
	var object struct {
		Seconds  jsontext.Value
		Nanos    int64
		DateTime string
	}
	if json.Unmarshal(bytesOf(text), &object, json.MatchCaseInsensitiveNames(true)) != nil {
		return time.Time{}, false
	}
	if seconds, ok := wholeNumber(strings.Trim(string(object.Seconds), `"`)); ok {
		return time.Unix(seconds, object.Nanos), true
	}
	return microsoftTime(object.DateTime)
}
