package e2e

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

func clientAtVersion(version int64) rig.User {
	u := rig.NewUser("")
	u.Version = version
	return u
}

func TestAC1_FanOutUpdatesEveryAgencysCard(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u := clientAtVersion(5)
	cards := []string{r.AddCard(rig.NewID(), u.ID, rig.NewPhone()), r.AddCard(rig.NewID(), u.ID, rig.NewPhone())}
	deleted, strangers := r.AddCard(rig.NewID(), u.ID, rig.NewPhone()), r.AddCard(rig.NewID(), rig.NewID(), rig.NewPhone())
	r.Exec("update crm.clients set deleted_at = now() where id = $1", deleted)
	r.Exec("update crm.clients set status = 'Won', source = 'Referral', active_lead_id = id, email = 'card@example.com'")
	before := map[string]rig.Card{cards[0]: r.Card(cards[0]), deleted: r.Card(deleted), strangers: r.Card(strangers)}

	r.Send(u)
	r.Settle(r.CRMGroup)

	for _, card := range cards {
		r.RequireCard(card, u)
	}
	require.True(t, r.Card(cards[0]).UpdatedAt.After(before[cards[0]].UpdatedAt))
	require.Equal(t, before[deleted], r.Card(deleted))
	require.Equal(t, before[strangers], r.Card(strangers))
	require.Equal(t, 4, r.Count(`select count(*) from crm.clients
		where (comment, status, source, active_lead_id, email) = ('note', 'Won', 'Referral', id, 'card@example.com')`), "the agents' own fields")
	require.Equal(t, 2, r.Count("select count(*) from crm.client_search_documents where email = 'card@example.com'"))

	line := replica.AwaitLine("crm", "updated")
	require.ElementsMatch(t, cards, line.ClientIDs)
	require.Equal(t, []string{u.ID, "Ю***", "+7***" + u.Phone[8:]}, []string{line.UserID, line.Name, line.Phone})
	require.EqualValues(t, 5, line.Version)
	require.Equal(t, line.MessageID, replica.AwaitLine("crm", "consumed").MessageID)
	require.EqualValues(t, 2, replica.Metric("crm_identity_sync_updated_clients_total"))
	require.EqualValues(t, 1, replica.Metric("crm_identity_sync_consume_duration_ms_count"))
}

func TestAC2_StaleVersionLeavesTheCard(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u := clientAtVersion(4)
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	r.Exec("update crm.clients set identity_user_version = 5")
	before := r.Card(card)

	// The first two get as far as the card's guard, and the table stops the third.
	for _, snapshot := range []rig.User{u, u.Renamed("Белова"), u} {
		r.Send(snapshot)
		r.Settle(r.CRMGroup)
	}

	require.Equal(t, before, r.Card(card))
	lines := replica.Lines("crm", "skipped-stale")
	require.Len(t, lines, 3)
	require.Equal(t, []string{card}, lines[0].ClientIDs)
	require.EqualValues(t, 3, replica.Metric("crm_identity_sync_stale_total"))
}

func TestAC3_NoCardsLeavesOnlyTheInboxMark(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	r.Send(rig.NewUser(""))
	r.Settle(r.CRMGroup)

	line := replica.AwaitLine("crm", "no-match")
	require.Equal(t, 1, r.Count("select count(*) from usersync.inbox where message_id = $1", line.MessageID))
	require.Empty(t, r.Cards("true"))
	require.Zero(t, r.Count("select count(*) from crm.client_search_documents"))
}

func TestAC4_PhoneConflictAppliesNameAndVersionOnly(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u, tenant, oldPhone := clientAtVersion(5), rig.NewID(), rig.NewPhone()
	blocked, holder := r.AddCard(tenant, u.ID, oldPhone), r.AddCard(tenant, "", u.Phone)
	elsewhere := r.AddCard(rig.NewID(), u.ID, oldPhone)
	holderBefore := r.Card(holder)

	r.Send(u)
	r.Settle(r.CRMGroup)

	r.RequireCard(elsewhere, u)
	u.Phone = oldPhone
	r.RequireCard(blocked, u)
	require.Equal(t, holderBefore, r.Card(holder))
	require.Empty(t, r.DeadLetters(r.CRMGroup))
	line := replica.AwaitLine("crm", "phone-conflict")
	require.Equal(t, "CRM_IDENTITY_SYNC_PHONE_CONFLICT", line.Code)
	require.Equal(t, []string{blocked}, line.ClientIDs)
	require.EqualValues(t, 1, replica.Metric("crm_identity_sync_phone_conflicts_total"))
}

func TestAC5_InvalidPhoneIsADeadLetter(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u := rig.NewUser("")
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	before := r.Card(card)
	u.Phone = "+780012345670"
	record := u.Record()
	record.Headers = []kgo.RecordHeader{{Key: "hop", Value: []byte("1")}, {Key: "hop", Value: []byte("2")}}

	r.Produce(record)
	r.Settle(r.CRMGroup)

	require.Equal(t, before, r.Card(card))
	letters := r.DeadLetters(r.CRMGroup)
	require.Len(t, letters, 1)
	letter := letters[0]
	require.Equal(t, record.Key, letter.Key)
	require.Equal(t, record.Value, letter.Value)
	require.Equal(t, record.Headers, letter.Headers[:2])
	for header, want := range map[string]string{
		"error-code": "CRM_IDENTITY_SYNC_INVALID_PHONE", "source-topic": r.Topic,
		"source-partition": strconv.Itoa(int(record.Partition)), "source-offset": "0",
	} {
		require.Equal(t, want, rig.Header(letter, header))
	}
	require.Contains(t, rig.Header(letter, "error-message"), "E.164")
	require.Equal(t, "ERROR", replica.AwaitLine("crm", "failed").Level)
	require.EqualValues(t, 1, replica.Metric("crm_identity_sync_dlq_total"))
}

func TestAC6_DuplicateMessageChangesNothing(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u := rig.NewUser("")
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	messageID := rig.NewID()
	sameID := func(envelope, _ rig.Object) { envelope["MessageId"] = messageID }
	record := u.Record(sameID)
	r.Produce(record)
	r.Settle(r.CRMGroup)
	r.RequireCard(card, u)
	stranger := rig.NewUserOn(record.Partition, "")
	r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	r.AddCard(rig.NewID(), stranger.ID, rig.NewPhone())
	before := r.Cards("true")

	// The table knows the first two, and only the inbox knows the third.
	r.Produce(rig.Copy(record), u.Renamed("Белова").Record(sameID), stranger.Record(sameID))
	r.Settle(r.CRMGroup)

	require.Equal(t, before, r.Cards("true"))
	r.Await("three duplicates are logged", func() bool { return len(replica.Lines("crm", "skipped-duplicate")) == 3 })
}

func TestAC7_BlockEventIsIgnored(t *testing.T) {
	r, replica := running(t, rig.CRMOnly)
	u := rig.NewUser("")
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	before := r.Card(card)

	r.Produce(u.Record(func(envelope, _ rig.Object) { envelope["EventType"] = "pin.identity.user-blocked" }))
	r.Settle(r.CRMGroup)

	require.Equal(t, before, r.Card(card))
	require.Empty(t, r.DeadLetters(r.CRMGroup))
	require.Equal(t, u.ID, replica.AwaitLine("crm", "ignored").UserID)
}
