package sinks

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
)

func headers(pairs ...string) (list events.Headers) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, events.Header{Key: []byte(pairs[i]), Value: []byte(pairs[i+1])})
	}
	return list
}

// Letters that users have stored must open in every later release: add cases here and change none.
func TestStoredLettersStillOpen(t *testing.T) {
	original := []string{"source-offset", "the producer's own", "truncated", "true"}
	stored := events.Record{Key: []byte("k"), Headers: headers(append(original,
		"dead-letter-format", "1", "error-code", "CODE", "error-message", "why", "source-topic", "users", "source-partition", "3", "source-offset", "17")...)}
	want := Letter{
		Record: events.Record{Key: []byte("k"), Headers: headers(original...)},
		Origin: Origin{Topic: "users", Partition: 3, Offset: 17}, Code: "CODE", Message: "why",
	}
	letter, ok := DecodeLetter(stored)
	require.True(t, ok)
	require.Equal(t, want, letter)
	require.Equal(t, stored, want.Encode())

	_, ok = DecodeLetter(want.Record)
	require.False(t, ok)
}

func TestHalvingStartsWithTheLargestPartAndEnds(t *testing.T) {
	letter := Letter{Record: events.Record{Key: []byte("key"), Value: []byte("value"), Headers: headers("big", string(make([]byte, 100)))}}
	require.True(t, letter.Halve())
	require.True(t, letter.Cut)
	require.Equal(t, events.Record{Key: []byte("key"), Value: []byte("value"), Headers: events.Headers{}}, letter.Record)
	for letter.Halve() {
		require.NotNil(t, letter.Record.Value, "a cut value must not turn into the null that erases a user")
	}
}
