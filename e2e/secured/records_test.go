package secured

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
)

// everyMarker is one value that holds them all.
const everyMarker = markedFirst + " " + markedMiddle + " " + markedLast + " " + markedEmail + " " + markedPhone + "0"

var (
	envelopeFields = []string{"MessageId", "EventType", "ContractVersion", "CreatedAt", "Payload"}
	payloadFields  = []string{"UserId", "Version", "Name", "PhoneNumber", "Email", "CompanyId", "UpdatedAt", everyMarker}
)

func TestBadRecordsLeakNothing(t *testing.T) {
	w := watch(t)
	w.Produce(badRecords(w.user.Company)...)
	w.Settle()
	codes := map[string]bool{}
	for _, letter := range w.letters() {
		_, code, _ := strings.Cut(strings.Replace(rig.Header(letter, "error-code"), "_SEARCH_", "_SYNC_", 1), "_SYNC_")
		codes[code] = true
	}
	for code := range strings.FieldsSeq(`UNREADABLE TOO_LARGE TOO_DEEP MISSING_EVENT_TYPE MISSING_MESSAGE_ID MISSING_USER_ID INVALID_USER_ID
		INVALID_VERSION MISSING_KEY KEY_MISMATCH EMPTY_FIRST_NAME INVALID_PHONE INVALID_COMPANY_ID NUMERIC_ENUM`) {
		assert.True(t, codes[code], "no record was refused as %s", code)
	}
	w.checkCommand("dlq", "redrive")
	w.checkEverything()
}

func badRecords(company string) []*kgo.Record {
	var records []*kgo.Record
	add := func(edit func(envelope, payload rig.Object)) *kgo.Record {
		records = append(records, markedUser(company, 1).Record(edit))
		return records[len(records)-1]
	}
	valid := func() *kgo.Record { return add(func(_, _ rig.Object) {}) }

	for _, value := range []any{everyMarker, []string{everyMarker}, rig.Object{everyMarker: everyMarker}, strings.Repeat(everyMarker+"\x00", 9), nil} {
		for _, field := range envelopeFields {
			add(func(envelope, _ rig.Object) { envelope[field] = value })
		}
		for _, field := range payloadFields {
			add(func(_, payload rig.Object) { payload[field] = value })
		}
		for _, part := range []string{"FirstName", "MiddleName", "LastName"} {
			add(func(_, payload rig.Object) { payload["Name"].(rig.Object)[part] = value })
		}
	}
	for _, field := range []string{"Type", "Status"} {
		for _, value := range []any{[]string{everyMarker}, json.Number(markedPhone[1:] + "0")} {
			add(func(_, payload rig.Object) { payload[field] = value })
		}
		// Without a company the record is applied and makes no document; the next test has one that does.
		add(func(_, payload rig.Object) { payload[field], payload["CompanyId"] = everyMarker, nil })
	}

	for _, value := range []string{
		everyMarker, `"` + everyMarker + `"`, `{"` + everyMarker, `{"EventType":` + everyMarker + `}`, `{"a":"` + everyMarker + "\xff\"}",
		`{"a":"` + everyMarker + `"}` + everyMarker, `{"a":` + strings.Repeat(`{"`+everyMarker+`":`, 100) + "1" + strings.Repeat("}", 101),
		`{"a":"` + strings.Repeat(everyMarker, 7000) + `"}`, "",
	} {
		valid().Value = []byte(value)
	}
	valid().Key = nil
	valid().Key = []byte(everyMarker)
	records = append(records, &kgo.Record{Key: []byte(everyMarker)})

	// The names of a dead letter's own headers are among them.
	for _, record := range records {
		for _, name := range []string{"traceparent", "tracestate", "baggage", "error-code", "error-message", "source-topic", "dead-letter-format", everyMarker} {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(everyMarker)})
		}
	}
	for _, field := range envelopeFields[:4] {
		add(func(envelope, _ rig.Object) { delete(envelope, field) }).Headers = []kgo.RecordHeader{
			{Key: field, Value: []byte(everyMarker)},
			{Key: "traceparent", Value: []byte("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")},
			{Key: "tracestate", Value: []byte("who=" + markedFirst)}, {Key: "baggage", Value: []byte("who=" + markedFirst)},
		}
	}
	return records
}

// Type and Status are open sets that the index stores, so what a producer puts in them is in _source.
func TestAMarkerSentAsTypeOrStatusIsKeptOnlyInThoseFieldsOfTheDocument(t *testing.T) {
	w := watch(t)
	odd := markedUser(w.user.Company, 1)
	odd.Type, odd.Status = everyMarker, everyMarker
	w.Publish(odd)
	w.Settle()
	require.Len(t, w.Docs(odd.ID), 1)
	w.assertClean("the rest of _source", string(w.MustEngine(http.MethodGet, fmt.Sprintf("/%s/_doc/%s?routing=%s&_source_excludes=Type,Status", w.Alias, odd.ID, odd.Company), "")))
	w.checkPages()

	w.Publish(odd.MovedTo(""))
	w.checkEverything()
}

func TestPhoneConflictsAndDriftLeakNothing(t *testing.T) {
	w := watch(t)
	rival := markedUser(w.user.Company, 0)
	waiting := w.AddCard(w.Card(w.card).Tenant, rival.ID, markedPhone+"2")
	w.Publish(rival)
	w.Settle()
	w.replica.AwaitLine("crm", "phone-conflict")
	assert.Contains(t, w.checkCommand("conflicts", "list"), waiting)

	unsent := markedUser(w.user.Company, 3)
	w.AddCard(rig.NewID(), unsent.ID, markedPhone+"4")
	w.Save(unsent)
	assert.Contains(t, w.checkCommand("verify", "--json"), unsent.ID)
	w.checkEverything()
	w.checkCommand("verify", "--repair")
	w.checkCommand("rebuild")
}
