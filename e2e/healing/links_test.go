package healing

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/usersync/usersync/e2e/rig"
)

func TestCardsFollowTheirLinkWithDefaultSettingsAndNoSource(t *testing.T) {
	r := setUp(t)
	r.Env["SWEEP_INTERVAL"] = ""
	anna, boris, vera, twin := at(9, rig.NewUserOn(1, "")), at(2, rig.NewUserOn(2, "")), rig.NewUserOn(3, ""), at(9, rig.NewUserOn(4, ""))
	anna.First, boris.First, twin.First = "Анна", "Борис", "Глеб"
	card := func(u rig.User) string { return r.AddCard(rig.NewID(), u.ID, rig.NewPhone()) }
	relinked, sameVersion, deleted, unlinked, edited := card(anna), card(anna), card(vera), card(vera), card(anna)
	r.Send(anna, boris, vera, twin)
	p := r.Start(noSource)
	r.Start(noSource)
	r.Settle(r.CRMGroup)

	link := func(card string, u rig.User) {
		r.Exec("update crm.clients set investor_user_id = $2 where id = $1", card, u.ID)
	}
	r.Exec("update crm.clients set deleted_at = now() where id = $1", deleted)
	r.Exec("update crm.clients set investor_user_id = null where id = $1", unlinked)
	r.Exec("update crm.clients set last_name = 'Правленая' where id = $1", edited)
	vera = vera.Renamed("Орлова")
	r.Send(vera)
	r.Settle(r.CRMGroup)
	r.Exec("update crm.clients set deleted_at = null where id = $1", deleted)
	link(unlinked, vera)
	link(relinked, boris)
	link(sameVersion, twin)
	for id, u := range map[string]rig.User{card(boris): boris, relinked: boris, sameVersion: twin, deleted: vera, unlinked: vera} {
		awaitCard(r, id, u)
	}
	require.Equal(t, "Правленая", r.Card(edited).Last)
	require.Equal(t, "ok", health(r, p).Status)
	require.Empty(t, r.DeadLetters(r.CRMGroup))
}

func TestALinkToAUserWhoseRecordIsGoneIsFollowedFromTheSourceOrWaitsForAnEvent(t *testing.T) {
	r := setUp(t)
	users, cards := staff(r, 1)
	expired, unknown := at(7, rig.NewUserOn(0, "")), rig.NewUser("")
	r.Publish(expired)
	r.Start(rig.CRMOnly)
	r.Settle(r.CRMGroup)
	var offsets kadm.Offsets
	offsets.AddOffset(r.Topic, 0, 2, -1)
	_, err := r.Admin.DeleteRecords(t.Context(), offsets)
	require.NoError(t, err)
	awaitCard(r, r.AddCard(rig.NewID(), expired.ID, rig.NewPhone()), expired)

	r.RequireCard(cards[0], users[0])
	r.Exec("update crm.clients set investor_user_id = $2 where id = $1", cards[0], unknown.ID)
	r.Await("the card has lost the other user's version", func() bool { return r.Card(cards[0]).Version == 0 })
	r.Send(unknown)
	awaitCard(r, cards[0], unknown)
}
