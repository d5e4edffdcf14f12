package observe

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

func TestEachOutcomeIsLoggedWithItsIdentifiers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Env{"ONLY": "crm"})
	replica := r.Start()
	// One at a time, since of two snapshots that wait together the older is superseded.
	logged := func(record *kgo.Record, message string, clients ...string) rig.Line {
		t.Helper()
		var event struct {
			MessageID string
			Payload   struct{ Version int64 }
		}
		require.NoError(t, json.Unmarshal(record.Value, &event))
		r.Produce(record)
		var line rig.Line
		for _, message := range []string{"consumed", message} {
			r.Await("the log has "+message, func() bool {
				return slices.ContainsFunc(replica.Lines("crm", message), func(l rig.Line) bool { line = l; return l.MessageID == event.MessageID })
			})
			require.Equal(t, string(record.Key), line.UserID, message)
			require.Equal(t, event.Payload.Version, line.Version, message)
		}
		require.ElementsMatch(t, clients, line.ClientIDs, message)
		return line
	}

	first := rig.NewUser("")
	u := first.Renamed("Белова")
	cards := []string{r.AddCard(rig.NewID(), u.ID, rig.NewPhone()), r.AddCard(rig.NewID(), u.ID, rig.NewPhone())}
	record := u.Record()
	updated := logged(record, "updated", cards...)
	require.Equal(t, 2, updated.Count)
	require.Equal(t, []string{"Ю***", "+7***" + u.Phone[8:]}, []string{updated.Name, updated.Phone})
	logged(rig.Copy(record), "skipped-duplicate")
	logged(u.Record(), "skipped-stale", cards...)
	logged(first.Record(), "skipped-stale") // the table stops this one before it meets a card
	logged(rig.NewUser("").Record(), "no-match")
	waiting, card := conflicted(r)
	require.Equal(t, "CRM_IDENTITY_SYNC_PHONE_CONFLICT", logged(waiting.Record(), "phone-conflict", card).Code)
	invalid := undialable()
	require.Equal(t, "CRM_IDENTITY_SYNC_INVALID_PHONE", logged(invalid.Record(), "failed").Code)

	for _, personal := range []string{u.First, u.Middle, u.Last, u.Email, u.Phone[2:], waiting.Phone[2:], invalid.Phone} {
		require.NotContains(t, replica.Logs(), personal)
	}
}

func TestAReplayNeitherFloodsTheLogNorHidesAFailure(t *testing.T) {
	t.Parallel()
	const events, burst, perSecond = 10_000, 200, 10
	r := rig.New(t, rig.Env{"ONLY": "crm"})
	users := make([]rig.User, events)
	for i := range users {
		users[i] = rig.NewUser("")
	}
	users[events*9/10] = undialable()
	r.Send(users...)

	for _, outcome := range []string{"no-match", "skipped-duplicate"} { // the first reading, then the replay
		started, replica := time.Now(), r.Start()
		r.Settle(r.CRMGroup)
		r.Await("every record is counted", func() bool {
			return replica.Metric(`usersync_records_total{outcome="`+outcome+`",processor="crm"}`) == events-1
		})
		replica.Terminate()
		allowed := burst + int(perSecond*time.Since(started).Seconds())
		for _, message := range []string{"consumed", outcome} {
			lines := len(replica.Lines("crm", message))
			require.GreaterOrEqual(t, lines, burst, message)
			require.LessOrEqual(t, lines, allowed, message)
		}
		require.Equal(t, users[events*9/10].ID, replica.AwaitLine("crm", "failed").UserID)
		r.MustRun("replay", "--processor", "crm")
	}
}
