package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

type listedLetter struct{ Processor, Code, UserID, Name, Phone string }

func letters(r *rig.Rig, flags ...string) []listedLetter {
	return rig.Report[[]listedLetter](r, append([]string{"dlq", "list"}, flags...)...)
}

func TestAReplayDoesNotMultiplyTheListedLetters(t *testing.T) {
	r, replica := running(t)
	nameless, numeric := rig.NewUser(""), rig.NewUser("")
	nameless.First = ""
	r.Produce(nameless.Record(), inPayload("Status", 1)(numeric))
	r.Settle()
	want := []listedLetter{
		{"crm", "CRM_IDENTITY_SYNC_EMPTY_FIRST_NAME", nameless.ID, "", "+7***" + nameless.Phone[8:]},
		{"search", "IDENTITY_USER_SEARCH_NUMERIC_ENUM", numeric.ID, "Ю***", "+7***" + numeric.Phone[8:]},
	}
	require.Equal(t, want, letters(r))

	replica.Terminate()
	r.MustRun("replay", "--processor", "crm")
	r.Start()
	r.Settle()
	require.Equal(t, want, letters(r))
	require.Equal(t, want[:1], letters(r, "--code", "CRM_IDENTITY_SYNC_EMPTY_FIRST_NAME"))
	require.Equal(t, want[1:], letters(r, "--code", "numeric_enum"))
	require.Equal(t, want[1:], letters(r, "--user", numeric.ID))
	require.NotContains(t, r.MustRun("dlq", "list"), "Юлия")
}

func TestRedrivePassesTheDedupe(t *testing.T) {
	r, replica := running(t, rig.Env{"BACKOFF_MIN": "1h", "BACKOFF_MAX": "1h"}) // so that no letter is tried again by itself
	r.Exec("alter table crm.clients add constraint no_belova check (last_name <> 'Белова')")
	refused, overtaken, hopeless := rig.NewUser("").Renamed("Белова"), rig.NewUser("").Renamed("Белова"), rig.NewUser("")
	hopeless.Phone = "none"
	users := []rig.User{refused, overtaken, hopeless}
	cards := addCards(r, users)
	r.Send(users...)
	r.Settle()
	newest := overtaken.Renamed("Орлова")
	r.Send(newest)
	r.Settle()
	require.Len(t, letters(r, "--code", "REJECTED"), 1, "a later event has closed the other")
	r.Exec("alter table crm.clients drop constraint no_belova")

	require.Contains(t, r.MustRun("dlq", "redrive", "--dry-run"), "crm: 2 would be redriven")
	require.Len(t, letters(r), 2)
	require.Contains(t, r.MustRun("dlq", "redrive", "--processor", "crm"), "crm: 2 redriven")
	r.Settle()

	r.RequireCard(cards[0], refused)
	r.RequireCard(cards[1], newest)
	left := letters(r)
	require.Len(t, left, 1, "what failed again is listed again")
	require.Equal(t, hopeless.ID, left[0].UserID)
	require.Len(t, r.Read(r.Topic), 4, "nothing went through the shared topic")
	require.Len(t, replica.Lines("search", "consumed"), 4)

	stored := r.DeadLetters(r.CRMGroup)
	for _, letter := range stored {
		require.Equal(t, r.Topic, rig.Header(letter, "source-topic"))
		require.Len(t, letter.Headers, len(stored[0].Headers), "headers do not pile up")
	}
}

func TestManyDeadLettersAreListedAndRedrivenInLittleMemory(t *testing.T) {
	const count = 20_000
	r, replica := running(t, rig.CRMOnly)
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = rig.NewUser("").WithPhone("none").Record(func(envelope, _ rig.Object) { envelope["Note"] = strings.Repeat("x", 2000) })
	}
	r.Produce(records...)
	r.Settle(r.CRMGroup)
	replica.Terminate()

	// The runtime reports the live heap after each collection: the third figure of 4->5->2 MB.
	for _, command := range [][]string{{"dlq", "list"}, {"dlq", "list", "--json"}, {"dlq", "redrive"}} {
		result := r.RunWith(rig.Env{"GODEBUG": "gctrace=1"}, command...)
		require.Zero(t, result.Code, result.Stderr)
		heaps := regexp.MustCompile(`->(\d+) MB`).FindAllStringSubmatch(result.Stderr, -1)
		require.NotEmpty(t, heaps)
		for _, heap := range heaps {
			megabytes, err := strconv.Atoi(heap[1])
			require.NoError(t, err)
			require.Less(t, megabytes, 30, command)
		}
		if command[1] == "list" {
			require.Equal(t, count, strings.Count(result.Stdout, "INVALID_PHONE"))
		}
	}
	require.Empty(t, letters(r))
}
