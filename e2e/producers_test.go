package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"uuid"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

const upserted = "pin.identity.user-upserted"

func jsonOf[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// bare sends what wrap makes of the payload's JSON, with a new id and the type in the headers that are named.
func bare(wrap func(payload json.RawMessage) []byte, idAndType ...string) spelling {
	return rewritten(func(u rig.User, record *kgo.Record) {
		record.Value = wrap(jsonOf(u.Event()["Payload"]))
		for i, name := range idAndType {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte([]string{rig.NewID(), upserted}[i])})
		}
	})
}

func replaced(from, to string) spelling {
	return rewritten(func(_ rig.User, record *kgo.Record) {
		record.Value = bytes.Replace(record.Value, []byte(from), []byte(to), 1)
	})
}

func dotNetKey(u rig.User) []byte {
	key := uuid.MustParse(u.ID)
	slices.Reverse(key[:4])
	slices.Reverse(key[4:6])
	slices.Reverse(key[6:8])
	return key[:]
}

func TestRealProducersShapesReachBothProjections(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Map("events: {upserted: [" + upserted + ", UserUpsertedKafkaEvent]}\nenums: {Status: {1: Active}, Type: {1: Agent}}")
	r.Start()
	shapes := map[string]spelling{
		"enums as numbers": func(u rig.User) *kgo.Record {
			return u.Record(func(_, payload rig.Object) { payload["Status"], payload["Type"] = 1, 1 })
		},
		"value objects": func(u rig.User) *kgo.Record {
			return u.Record(func(_, payload rig.Object) {
				for _, field := range []string{"PhoneNumber", "Email", "UserId"} {
					payload[field] = rig.Object{"Value": payload[field]}
				}
			})
		},
		"outbox router": bare(func(payload json.RawMessage) []byte { return jsonOf(string(payload)) }, "id", "eventType"),
		"Connect": rewritten(func(u rig.User, record *kgo.Record) {
			record.Value = jsonOf(rig.Object{"schema": rig.Object{"type": "struct"}, "payload": u.Event()})
		}),
		"structured CloudEvent": bare(func(payload json.RawMessage) []byte {
			return jsonOf(rig.Object{"specversion": "1.0", "id": rig.NewID(), "type": upserted, "data": payload})
		}),
		"binary CloudEvent": bare(func(payload json.RawMessage) []byte { return payload }, "ce_id", "ce_type"),
		"MassTransit": bare(func(payload json.RawMessage) []byte {
			return jsonOf(rig.Object{"messageId": rig.NewID(), "messageType": []string{"urn:message:Pin:UserUpsertedKafkaEvent"}, "message": payload})
		}),
		"Schema Registry": rewritten(func(_ rig.User, record *kgo.Record) { record.Value = append([]byte{0, 0, 0, 0, 7}, record.Value...) }),
		"binary key":      rewritten(func(u rig.User, record *kgo.Record) { record.Key = dotNetKey(u) }),
		"pasted phone": func(u rig.User) *kgo.Record {
			return inPayload("PhoneNumber", fmt.Sprintf("\u202d+7 %s %s-%s\u202c", u.Phone[2:5], u.Phone[5:8], u.Phone[8:]))(u)
		},
	}
	users, cards := map[string]rig.User{}, map[string]string{}
	for name, shape := range shapes {
		u := rig.NewUser(rig.NewID())
		users[name], cards[name] = u, r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
		r.Produce(shape(u))
	}
	r.Settle()
	require.Empty(t, append(r.DeadLetters(r.CRMGroup), r.DeadLetters(r.SearchGroup)...))
	for name, u := range users {
		t.Log(name)
		r.RequireCard(cards[name], u)
		r.RequireDoc(u)
	}

	r.Produce(&kgo.Record{Key: dotNetKey(users["binary key"])})
	r.Settle()
	require.Empty(t, r.Docs(users["binary key"].ID), "a binary key erases too")
}

func TestLettersNameWhatWouldMendThem(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	u := rig.NewUser(rig.NewID())
	r.Produce(inPayload("Status", 1)(u), withValue([]byte("\x00\x00\x00\x00\x07\x48"+u.ID))(u))
	r.Settle(r.SearchGroup)
	letters := r.DeadLetters(r.SearchGroup)
	require.Len(t, letters, 2)
	require.Contains(t, rig.Header(letters[0], "error-message"), "enums.Status")
	require.Contains(t, rig.Header(letters[1], "error-message"), "Avro or Protobuf")
}

func TestATopicWhoseEveryEventIsIgnoredRaisesTheAlarmAndIsReplayedOnceMapped(t *testing.T) {
	r, replica := running(t)
	require.Contains(t, r.MustRun("doctor"), "not checked, since it has no records")
	u := rig.NewUser(rig.NewID())
	card := r.AddCard(rig.NewID(), u.ID, rig.NewPhone())
	r.Produce(inEnvelope("EventType", "UserUpsertedKafkaEvent")(u))
	r.Settle()

	_, health := replica.Get("/healthz")
	require.Contains(t, health, `"status":"degraded"`)
	for _, output := range []string{health, r.MustFail("doctor"), r.MustFail("preview")} {
		require.Contains(t, output, "UserUpsertedKafkaEvent")
		require.Contains(t, output, "events.upserted")
	}
	require.EqualValues(t, 1, replica.Metric(`usersync_input_alarm{processor="crm"}`))

	replica.Terminate()
	r.Map(r.MustRun("init"))
	r.MustRun("doctor")
	r.MustRun("replay", "--processor=crm")
	r.MustRun("replay", "--processor=search")
	r.Start()
	r.Settle()
	r.RequireCard(card, u)
	r.RequireDoc(u)
}

func TestAFieldThatAReleaseDropsIsStoppedOrMendedAndNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ field, renamed string }{
		{"CompanyId", "OrganizationId"}, {"CompanyId", "Workplace"}, {"LastName", "Surname"}, {"LastName", "Familia"}, {"Status", "Lifecycle"},
	} {
		t.Run(c.field+" to "+c.renamed, func(t *testing.T) {
			r, replica := running(t)
			before := rig.NewUser(rig.NewID())
			card := r.AddCard(rig.NewID(), before.ID, rig.NewPhone())
			r.Publish(before)
			r.Settle()

			after := before.Renamed("Карпова")
			r.Save(after)
			r.Produce(replaced(`"`+c.field+`"`, `"`+c.renamed+`"`)(after))
			r.Settle()
			replica.AwaitHealth("events lack the field " + c.field)
			r.RequireDoc(after)
			if c.field != "LastName" {
				r.RequireCard(card, after)
				return
			}
			r.RequireCard(card, before)
			require.Equal(t, "CRM_IDENTITY_SYNC_MISSING_FIELD", rig.Header(r.DeadLetters(r.CRMGroup)[0], "error-code"))
			replica.Terminate()
			r.Map("events: {fields: {LastName: Payload.Name." + c.renamed + "}}")
			r.MustRun("dlq", "redrive")
			r.Start()
			r.Settle()
			r.RequireCard(card, after)
		})
	}
}

func TestAnAbsentStatusIsNotTakenForInactiveEvenWhenTheSourceLags(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	u := rig.NewUser(rig.NewID())
	r.Publish(u)
	r.Settle(r.SearchGroup)
	r.Produce(u.Renamed("Карпова").Record(func(_, payload rig.Object) { delete(payload, "Status") }))
	r.Settle(r.SearchGroup)
	r.RequireDoc(u)
	require.Contains(t, rig.Header(r.DeadLetters(r.SearchGroup)[0], "error-message"), "no Status")
}

func TestPreviewForetellsARunAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	tenant := rig.NewID()
	renamed, blocked, same, phoneless := rig.NewUser(tenant), rig.NewUser(tenant), rig.NewUser(""), rig.NewUser("")
	left, right := rig.NewUser(""), rig.NewUser("")
	r.AddCard(tenant, renamed.ID, renamed.Phone)
	r.AddCard(tenant, blocked.ID, rig.NewPhone())
	r.AddCard(tenant, "", blocked.Phone)
	r.AddCard(tenant, left.ID, right.Phone)
	r.AddCard(tenant, right.ID, left.Phone)
	r.Exec("update crm.clients set (first_name, middle_name, last_name) = ('Юлия', 'Сергеевна', 'Щукина') where id = $1", r.AddCard(tenant, same.ID, same.Phone))
	r.Publish(renamed, renamed.Renamed("Карпова"), renamed, blocked, same, left, right)
	r.Produce(inPayload("PhoneNumber", "12")(phoneless), inEnvelope("EventType", "pin.identity.user-blocked")(same))
	before := r.Cards("true")

	type outcomes struct{ Applied, Skipped, Ignored, Refused int }
	report := rig.Report[struct {
		Processors []outcomes
		Cards      struct{ Written, Changed, Conflicts int }
		Documents  struct{ Active, None int }
	}](r, "preview")
	require.Equal(t, []outcomes{{6, 1, 1, 1}, {7, 1, 1, 0}}, report.Processors)
	require.Equal(t, []int{5, 4, 1, 2, 4}, []int{report.Cards.Written, report.Cards.Changed, report.Cards.Conflicts, report.Documents.Active, report.Documents.None})
	text := r.MustRun("preview")
	require.Contains(t, text, "INVALID_PHONE")
	require.NotContains(t, text, "Щукина")
	require.Equal(t, before, r.Cards("true"))
	require.Empty(t, r.Read(r.CRMGroup+"-table"))
	require.Zero(t, r.Committed(r.CRMGroup, rig.PartitionOf(renamed.ID)))

	r.Start()
	r.Settle()
	require.Equal(t, report.Cards.Written, r.Count("select count(identity_user_version) from crm.clients"))
	require.Equal(t, report.Cards.Conflicts, r.Count("select count(*) from usersync.phone_conflicts"))
	require.Len(t, r.AllDocs(), report.Documents.Active)
}
