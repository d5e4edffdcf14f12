package events

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/internal/remedy"
)

var noon = time.Date(2027, 3, 4, 12, 0, 0, 0, time.UTC)

func see(w *Watch, times int, record Record) {
	event := russian.Decode(record)
	for range times {
		w.See(&event, noon)
	}
}

func TestATopicOfUnlistedTypesRaisesTheAlarm(t *testing.T) {
	w := russian.NewWatch()
	require.Empty(t, w.Alarms(noon))
	see(w, 1, edited(UserUpserted, "UserUpsertedKafkaEvent"))
	cause, step := remedy.Split(errors.Join(w.Alarms(noon)...))
	require.Contains(t, cause, "UserUpsertedKafkaEvent")
	require.Contains(t, step, "events.upserted")
}

func TestATypeThatIsRenamedLaterRaisesTheAlarmUntilSnapshotsReturn(t *testing.T) {
	w := russian.NewWatch()
	see(w, 1000, keyed(plain))
	see(w, 5, edited(UserUpserted, UserUpserted+".v2"))
	require.Len(t, w.Alarms(noon), 1)
	see(w, 1, keyed(plain))
	require.Empty(t, w.Alarms(noon))
}

func TestOtherEventsAmongSnapshotsRaiseNoAlarm(t *testing.T) {
	w := russian.NewWatch()
	for range 100 {
		see(w, 1, keyed(plain))
		see(w, 20, keyed(`{"EventType":"pin.identity.user-logged-in","Payload":{}}`))
	}
	require.Empty(t, w.Alarms(noon))
}

func TestATypeThatCouldBePersonalIsNotShown(t *testing.T) {
	for _, eventType := range []string{"Юлия Щукина", "y@example.com", "call-79161234567", "a\\nb"} {
		w := russian.NewWatch()
		see(w, 1, edited(UserUpserted, eventType))
		require.ErrorContains(t, w.Alarms(noon)[0], Unshown)
	}
}

func TestALostFieldIsReportedUntilItHasBeenBackForAWhile(t *testing.T) {
	w := russian.NewWatch()
	w.Lost(FieldCompanyID.Set(), noon)
	require.ErrorContains(t, w.Alarms(noon.Add(time.Hour))[0], "CompanyId")
	see(w, 1, keyed(plain))
	require.Len(t, w.Alarms(noon), 1)
	require.Empty(t, w.Alarms(noon.Add(fieldAlarm)))
}

func TestAMiddleNameIsMissedOnlyFromAProducerThatAlwaysSentIt(t *testing.T) {
	without := edited(`"MiddleName":null,`, "")
	always, sometimes := russian.NewWatch(), russian.NewWatch()
	see(sometimes, 1, without)
	for _, w := range []*Watch{always, sometimes} {
		see(w, pattern, keyed(plain))
		see(w, pattern, without)
	}
	require.ErrorContains(t, always.Alarms(noon)[0], "MiddleName")
	require.Empty(t, sometimes.Alarms(noon))
}
