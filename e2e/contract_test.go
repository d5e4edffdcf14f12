package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/sinks/elastic/document"
)

type spelling func(u rig.User) *kgo.Record

func inPayload(field string, value any) spelling {
	return func(u rig.User) *kgo.Record { return u.Record(func(_, payload rig.Object) { payload[field] = value }) }
}

func inEnvelope(field string, value any) spelling {
	return func(u rig.User) *kgo.Record {
		return u.Record(func(envelope, _ rig.Object) { envelope[field] = value })
	}
}

func rewritten(edit func(u rig.User, record *kgo.Record)) spelling {
	return func(u rig.User) *kgo.Record {
		record := u.Record()
		edit(u, record)
		return record
	}
}

func withValue(value []byte) spelling {
	return rewritten(func(_ rig.User, record *kgo.Record) { record.Value = value })
}

func TestEverySpellingGivesTheSameResult(t *testing.T) {
	r, replica := running(t)
	spellings := map[string]spelling{
		"metadata in headers": rewritten(func(u rig.User, record *kgo.Record) {
			event := u.Event()
			record.Value, _ = json.Marshal(event["Payload"])
			for _, name := range []string{"MessageId", "EventType", "ContractVersion", "CreatedAt"} {
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: fmt.Append(nil, event[name])})
			}
		}),
		"camelCase": rewritten(func(_ rig.User, record *kgo.Record) {
			record.Value = regexp.MustCompile(`"[A-Z]\w+":`).ReplaceAllFunc(record.Value, func(name []byte) []byte {
				return append(bytes.ToLower(name[:2]), name[2:]...)
			})
		}),
		"upper-case GUIDs": rewritten(func(_ rig.User, record *kgo.Record) {
			record.Key = bytes.ToUpper(record.Key)
			record.Value = regexp.MustCompile(`[0-9a-f-]{36}`).ReplaceAllFunc(record.Value, bytes.ToUpper)
		}),
		"byte-order mark": rewritten(func(_ rig.User, record *kgo.Record) { record.Value = append([]byte("\uFEFF"), record.Value...) }),
		"unknown fields":  inPayload("RegisteredVia", rig.Object{"Channel": []int{1, 2}}),
		"quoted Version":  inPayload("Version", "1"),
		"seven digits":    inPayload("UpdatedAt", "2027-01-02T13:00:00.1234567+03:00"),
		"no zone":         inEnvelope("CreatedAt", "2027-01-02T10:00:00"),
		"year 1":          inPayload("UpdatedAt", "0001-01-01T00:00:00"),
		"lower-case enum": inPayload("Status", "active"),
		"null left out":   func(u rig.User) *kgo.Record { return u.Record(func(_, p rig.Object) { delete(p, "Email") }) },
		"national phone":  func(u rig.User) *kgo.Record { return inPayload("PhoneNumber", "8 (916) "+u.Phone[5:])(u) },
	}
	users, cards := map[string]rig.User{}, map[string]string{}
	for name, spell := range spellings {
		u := rig.NewUser(rig.NewID())
		users[name], cards[name] = u, r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
		r.Produce(spell(u))
	}
	noCompany := step(r, rig.NewUser(rig.NewID())).MovedTo("00000000-0000-0000-0000-000000000000")
	r.Send(noCompany)
	r.Settle()

	for name, u := range users {
		t.Log(name)
		r.RequireCard(cards[name], u)
		r.RequireDoc(u)
	}
	require.Empty(t, r.Docs(noCompany.ID))
	require.Zero(t, replica.Metric("crm_identity_sync_contract_mismatch_total"))
	require.Zero(t, replica.Metric(`usersync_warnings_total{processor="search",warning="unreadable-time"}`))
}

func TestEachBadRecordHasItsOwnEndAndSparesItsNeighbours(t *testing.T) {
	const applied, ignored = "applied", "ignored"
	name := func(first string) spelling {
		return inPayload("Name", rig.Object{"FirstName": first, "LastName": "Щукина"})
	}
	cases := []struct {
		name        string
		spell       spelling
		crm, search string
	}{
		{"another type", inEnvelope("EventType", "pin.identity.user-blocked"), ignored, ignored},
		{"another type and shape", withValue([]byte(`{"EventType":"pin.identity.user-blocked","Payload":[1]}`)), ignored, ignored},
		{"null value", withValue(nil), ignored, ignored},
		{"JSON null", withValue([]byte("null")), "UNREADABLE", "UNREADABLE"},
		{"zero bytes", withValue([]byte{}), "UNREADABLE", "UNREADABLE"},
		{"cut short", withValue([]byte(`{"MessageId":"`)), "UNREADABLE", "UNREADABLE"},
		{"too deep", withValue([]byte(strings.Repeat(`{"a":`, 50_000))), "TOO_DEEP", "TOO_DEEP"},
		{"too large", inPayload("Notes", strings.Repeat("x", 600<<10)), "TOO_LARGE", "TOO_LARGE"},
		{"ContractVersion 2", inEnvelope("ContractVersion", 2), applied, applied},
		{"no EventType", inEnvelope("EventType", nil), "MISSING_EVENT_TYPE", "MISSING_EVENT_TYPE"},
		{"no MessageId", inEnvelope("MessageId", nil), "MISSING_MESSAGE_ID", "MISSING_MESSAGE_ID"},
		{"no UserId", inPayload("UserId", nil), "MISSING_USER_ID", "MISSING_USER_ID"},
		{"Version 0", inPayload("Version", 0), "INVALID_VERSION", "INVALID_VERSION"},
		{"no key", rewritten(func(_ rig.User, r *kgo.Record) { r.Key = nil }), "MISSING_KEY", "MISSING_KEY"},
		{"another user's key", rewritten(func(_ rig.User, r *kgo.Record) { r.Key = []byte(rig.NewID()) }), "KEY_MISMATCH", "KEY_MISMATCH"},
		{"goka's own key", rewritten(func(_ rig.User, r *kgo.Record) { r.Key = []byte("__offset") }), "KEY_MISMATCH", "KEY_MISMATCH"},
		{"empty FirstName", name(""), "EMPTY_FIRST_NAME", applied},
		{"no phone", inPayload("PhoneNumber", nil), "INVALID_PHONE", applied},
		{"bad phone", inPayload("PhoneNumber", "12"), "INVALID_PHONE", applied},
		{"long name with NUL", name("\x00" + strings.Repeat("я", 200)), applied, applied},
		{"unknown Status", inPayload("Status", "Suspended"), applied, applied},
		{"numeric Status", inPayload("Status", 2), applied, "NUMERIC_ENUM"},
		{"numeric Type", inPayload("Type", 1), applied, "NUMERIC_ENUM"},
		{"bad CompanyId", inPayload("CompanyId", "acme"), applied, "INVALID_COMPANY_ID"},
	}
	t.Parallel()
	r := rig.New(t)
	company := rig.NewID()
	var (
		records    []*kgo.Record
		neighbours []rig.User
	)
	users, cards := map[string]rig.User{}, map[string]string{}
	for _, c := range cases {
		u, neighbour := rig.NewUser(company), rig.NewUser(company)
		users[c.name], neighbours = u, append(neighbours, neighbour)
		for _, id := range []string{u.ID, neighbour.ID} {
			cards[id] = r.AddCard(company, id, rig.NewPhone())
		}
		records = append(records, c.spell(u), neighbour.Record())
	}
	r.ProduceTo(r.Topic, records...) // all on one partition, and there before the replica, so they share batches
	replica := r.Start()
	r.Settle()

	letters := map[string]*kgo.Record{}
	for prefix, group := range map[string]string{"CRM_IDENTITY_SYNC_": r.CRMGroup, "IDENTITY_USER_SEARCH_": r.SearchGroup} {
		for _, letter := range r.DeadLetters(group) {
			letters[prefix+rig.Header(letter, "source-offset")] = letter
		}
	}
	end := func(prefix string, record *kgo.Record, written bool) string {
		if letter, ok := letters[fmt.Sprint(prefix, record.Offset)]; ok && !written {
			assert.Equal(t, record.Key, letter.Key)
			assert.Equal(t, record.Value, letter.Value)
			return strings.TrimPrefix(rig.Header(letter, "error-code"), prefix)
		} else if ok {
			return "both"
		}
		return map[bool]string{true: applied, false: ignored}[written]
	}
	for i, c := range cases {
		u := users[c.name]
		assert.Equal(t, c.crm, end("CRM_IDENTITY_SYNC_", records[2*i], r.Card(cards[u.ID]).Version == 1), c.name)
		assert.Equal(t, c.search, end("IDENTITY_USER_SEARCH_", records[2*i], len(r.Docs(u.ID)) == 1), c.name)
		r.RequireCard(cards[neighbours[i].ID], neighbours[i])
		r.RequireDoc(neighbours[i])
	}

	require.Equal(t, strings.Repeat("я", 128), r.Card(cards[users["long name with NUL"].ID]).First)
	require.False(t, r.Docs(users["unknown Status"].ID)[0].Source.IsActive)
	require.False(t, r.HasKey(users["bad phone"], document.Phone, "12"))
	require.EqualValues(t, 1, replica.Metric("identity_user_search_unknown_status_total"))
	for processor, prefix := range map[string]string{"crm": "crm_identity_sync", "search": "identity_user_search"} {
		require.EqualValues(t, 1, replica.Metric(prefix+"_contract_mismatch_total"))
		require.Equal(t, users["ContractVersion 2"].ID, replica.AwaitLine(processor, "contract-mismatch").UserID)
		require.Equal(t, users["long name with NUL"].ID, replica.AwaitLine(processor, "text-cut").UserID)
	}
}

func TestARecordTooLargeForTheDeadLetterTopicIsStoredCut(t *testing.T) {
	for _, when := range []string{"before the start", "while running"} {
		t.Run("limit set "+when, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.CRMOnly)
			if when == "while running" {
				r.Start().AwaitReady()
			}
			_, err := r.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("4000")}}, r.CRMGroup+".dlq")
			require.NoError(t, err)
			r.Await("the limit is in force", func() bool {
				configs, err := r.Admin.DescribeTopicConfigs(t.Context(), r.CRMGroup+".dlq")
				return err == nil && strings.Contains(fmt.Sprint(valuesOf(configs[0].Configs)), "max.message.bytes:4000")
			})
			if when == "before the start" {
				r.Start()
			}
			u := rig.NewUser("")
			card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
			huge, small := withValue(bytes.Repeat([]byte("x"), 50_000))(u), withValue([]byte("x"))(u)
			r.Produce(huge, small, u.Record())
			r.Settle(r.CRMGroup)

			r.RequireCard(card, u)
			cut := map[string]string{}
			for _, letter := range r.DeadLetters(r.CRMGroup) {
				cut[rig.Header(letter, "source-offset")] = rig.Header(letter, "truncated")
				require.True(t, len(letter.Value) > 0 && bytes.HasPrefix(huge.Value, letter.Value))
			}
			require.Equal(t, map[string]string{"0": "true", "1": ""}, cut)
		})
	}
}

func valuesOf(configs []kadm.Config) map[string]string {
	values := map[string]string{}
	for _, config := range configs {
		values[config.Key] = config.MaybeValue()
	}
	return values
}

func TestEveryMetricOfTheSpecificationStartsAtZero(t *testing.T) {
	_, replica := running(t)
	for prefix, own := range map[string][]string{
		"crm_identity_sync_":    {"updated_clients_total", "phone_conflicts_total"},
		"identity_user_search_": {"updated_documents_total", "deleted_documents_total", "unknown_status_total"},
	} {
		for _, name := range append(own, "consume_duration_ms_count", "stale_total", "dlq_total", "contract_mismatch_total", "lag_seconds") {
			require.Zero(t, replica.Metric(prefix+name), name)
		}
	}
	replica.AwaitReady().Terminate()
}
