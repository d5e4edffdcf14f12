package faults

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestARebalanceOrAStopInAnOutageCommitsNothingUnwritten(t *testing.T) {
	for name, behind := range map[string]int{"alone": 0, "with records behind it": 100} {
		t.Run(name, func(t *testing.T) {
			r := migrated(t, rig.CRMOnly, rig.Env{"BUFFER": "60"})
			database := proxyDatabase(r)
			users := withCards(r, each(staff(rig.Partitions+behind), func(u rig.User) rig.User { return at(5, u) }))
			first := r.Start().AwaitReady()
			database.Refuse()
			r.Send(users[:rig.Partitions]...)
			waiting := len(users)
			if behind > 0 {
				// A stale record is finished at once, and must not carry the commit past the one before it.
				r.Send(each(users[:rig.Partitions], func(u rig.User) rig.User { return at(4, u) })...)
				r.Send(users[rig.Partitions:]...)
				waiting += rig.Partitions
			}
			requirePaused(r, first, "crm", "PostgreSQL", waiting)

			second := r.Start()
			awaitOwned(r, second, "crm", rig.Partitions/2)
			requirePaused(r, second, "crm", "PostgreSQL", waiting)
			first.Terminate()
			awaitOwned(r, second, "crm", rig.Partitions)
			requirePaused(r, second, "crm", "PostgreSQL", waiting)

			database.Restore()
			r.Settle(r.CRMGroup)
			requireCards(r, users...)
		})
	}
}

func TestAWrongSchemaPausesAndMakesNoDeadLetter(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	users := withCards(r, staff(12))
	p := r.Start()
	for _, change := range []struct{ spoil, cause, remedy, mend string }{
		{"alter table crm.clients rename last_name to surname", "has no column last_name", "docs/schema.md", "alter table crm.clients rename surname to last_name"},
		{"alter table crm.client_search_documents rename to documents", "client_search_documents does not exist", "USERSYNC_CRM_DOCUMENTS_TABLE", "alter table crm.documents rename to client_search_documents"},
		{
			"truncate crm.client_search_documents; alter table crm.client_search_documents add extra int not null", "23502", "docs/schema.md",
			"alter table crm.client_search_documents drop extra",
		},
	} {
		r.Exec(change.spoil)
		users = each(users, renamed)
		r.Send(users...)
		requirePaused(r, p, "crm", change.cause, len(users))
		p.AwaitHealth(change.remedy)
		r.Exec(change.mend)
		r.Settle(r.CRMGroup)
		requireCards(r, users...)
	}
}

// beginAgent opens a transaction of the host application's, and returns a way to run SQL in it.
func beginAgent(r *rig.Rig) func(sql string, args ...any) {
	tx, err := r.DB.BeginTx(r.T.Context(), pgx.TxOptions{})
	require.NoError(r.T, err)
	r.T.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return func(sql string, args ...any) {
		r.T.Helper()
		_, err := tx.Exec(r.T.Context(), sql, args...)
		require.NoError(r.T, err)
	}
}

func TestAnAgentWhoTakesAUsersCardsInTheOtherOrderMeetsNoDeadlock(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	u := rig.NewUser("")
	cards := []string{r.AddCard(rig.NewID(), u.ID, rig.NewPhone()), r.AddCard(rig.NewID(), u.ID, rig.NewPhone())}
	p := r.Start()

	const edit = "update crm.clients set comment = 'edited' where id = $1"
	agent := beginAgent(r)
	agent(edit, cards[1])
	r.Send(u)
	p.AwaitLine("crm", "waiting")
	agent(edit, cards[0])
	agent("commit")

	r.Settle(r.CRMGroup)
	for _, card := range cards {
		r.RequireCard(card, u)
		require.Equal(t, "edited", r.Card(card).Comment)
	}
	require.Empty(t, r.DeadLetters(r.CRMGroup))
}

func TestTheLoserOfARaceForAPhoneGetsNameAndVersionOnly(t *testing.T) {
	r := migrated(t, rig.CRMOnly)
	tenant, rivals, old := rig.NewID(), staff(2), []string{rig.NewPhone(), rig.NewPhone()}
	rivals[1].Phone = rivals[0].Phone
	cards := []string{r.AddCard(tenant, rivals[0].ID, old[0]), r.AddCard(tenant, rivals[1].ID, old[1])}
	// An agent's uncommitted card has the number, so both writes find it free and then cannot take it.
	agent := beginAgent(r)
	agent("insert into crm.clients (tenant_id, first_name, last_name, phone_number) values ($1, 'Имя', 'Фамилия', $2)", tenant, rivals[0].Phone)
	p := r.Start()
	r.Send(rivals[0])
	p.AwaitLine("crm", "waiting")
	r.Send(rivals[1])
	r.Await("both wait", func() bool { return len(p.Lines("crm", "waiting")) == 2 })
	agent("rollback")
	r.Settle(r.CRMGroup)

	loser := slices.IndexFunc(cards, func(card string) bool { return r.Card(card).Phone != rivals[0].Phone })
	require.NotEqual(t, -1, loser)
	rivals[loser].Phone = old[loser]
	requireCards(r, rivals...)
	require.EqualValues(t, 1, p.Metric("crm_identity_sync_phone_conflicts_total"))
}
