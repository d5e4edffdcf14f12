package faults

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestAnOutageOfOneSinkSparesTheOtherAndStopsReading(t *testing.T) {
	for _, c := range []struct{ down, up, cause string }{{"crm", "search", "PostgreSQL"}, {"search", "crm", "search engine"}} {
		t.Run(c.down, func(t *testing.T) {
			const buffer = 60
			r := migrated(t, rig.Env{"BUFFER": "60"})
			database, engine := proxyDatabase(r), proxyEngine(r)
			groups := map[string]string{"crm": r.CRMGroup, "search": r.SearchGroup}
			users := withCards(r, staff(10*buffer))
			p := r.Start().AwaitReady()
			if c.down == "crm" {
				database.Refuse()
			} else {
				engine.refuseAll(unavailable)
			}
			r.Publish(users...)

			r.Settle(groups[c.up])
			require.EqualValues(t, len(users), outcomes(p, c.up, "updated"))
			requirePaused(r, p, c.down, c.cause, len(users))
			spared := health(r, p).Processors[c.up]
			require.Equal(t, "running", spared.State)
			require.Empty(t, spared.Problems)
			// The processor's half of the buffer is full, behind the batches that are being retried.
			read := len(p.Lines(c.down, "consumed"))
			require.Greater(t, read, buffer/2)
			require.LessOrEqual(t, read, buffer)

			database.Restore()
			engine.heal()
			r.Settle()
			requireCards(r, users...)
			requireIndexed(r, users...)
			awaitHealthy(r, p)
		})
	}
}

func TestAStopWhileBothSinksHangIsClean(t *testing.T) {
	r := migrated(t, rig.Env{"WRITE_TIMEOUT": "10m"})
	database, held := proxyDatabase(r), proxyEngine(r).holdNextBulk()
	users := withCards(r, staff(1))
	p := r.Start().AwaitReady()
	database.Swallow()
	r.Publish(users...)
	held.await()
	r.Await("the CRM processor has read the record", func() bool { return size(r, table(r.CRMGroup)) == 1 })
	p.Terminate()
	require.EqualValues(t, 1, r.Lag(r.CRMGroup))
	require.EqualValues(t, 1, r.Lag(r.SearchGroup))

	database.Restore()
	r.Start()
	r.Settle()
	requireCards(r, users...)
	requireIndexed(r, users...)
}

func TestAFloodOfDeadLettersIsLoud(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	p := r.Start().AwaitReady()
	require.Zero(t, p.Metric(series("dead_letter_flood", "crm")))
	r.Send(staff(100)...)
	r.Send(each(staff(60), func(u rig.User) rig.User { return u.WithPhone("none") })...)
	p.AwaitHealth("dead letter flood")
	require.Equal(t, "degraded", health(r, p).Status)
	require.EqualValues(t, 1, p.Metric(series("dead_letter_flood", "crm")))
	require.Equal(t, "ERROR", p.AwaitLine("crm", "dead letter flood").Level)
	r.Settle(r.CRMGroup)
	require.EqualValues(t, 60, p.Metric("crm_identity_sync_dlq_total"))
}
