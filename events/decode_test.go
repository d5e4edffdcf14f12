package events

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
	"uuid"

	"github.com/stretchr/testify/require"
)

const (
	userID  = "7a3e5c10-91b4-4f6d-8c2a-0d5e6f708192"
	payload = `{"UserId":"` + userID + `","Version":5,"Name":{"FirstName":"Юлия","MiddleName":null,"LastName":"Щукина"},` +
		`"PhoneNumber":"+79161234567","Email":"y@example.com","Type":"Agent","Status":"Active",` +
		`"CompanyId":"1b2c3d4e-0000-4000-8000-00000000000a","UpdatedAt":"2027-03-04T10:00:00Z"}`
	plain = `{"MessageId":"9e8d7c6b-5a49-4837-a625-140f3e2d1c0b","EventType":"pin.identity.user-upserted","ContractVersion":1,` +
		`"CreatedAt":"2027-03-04T10:00:00Z","Payload":` + payload + `}`
)

var (
	russian = rulesFor(Mapping{})
	clean   = Event{
		MessageID: uuid.MustParse("9e8d7c6b-5a49-4837-a625-140f3e2d1c0b"), CreatedAt: time.Date(2027, 3, 4, 10, 0, 0, 0, time.UTC),
		User: User{
			ID: uuid.MustParse(userID), Version: 5, FirstName: "Юлия", LastName: "Щукина", Phone: "+79161234567", Email: "y@example.com",
			Type: "Agent", Status: StatusActive, CompanyID: uuid.MustParse("1b2c3d4e-0000-4000-8000-00000000000a"),
			UpdatedAt: time.Date(2027, 3, 4, 10, 0, 0, 0, time.UTC),
		},
	}
)

func rulesFor(m Mapping) *Rules {
	rules, err := NewRules("RU", m)
	if err != nil {
		panic(err)
	}
	return rules
}

// respelled decodes the envelope after replacing pairs of texts in it.
func respelled(t *testing.T, pairs ...string) Event {
	t.Helper()
	require.Contains(t, plain, pairs[0])
	return russian.Decode(Record{Key: []byte(userID), Value: []byte(strings.NewReplacer(pairs...).Replace(plain))})
}

func TestSpellingsOfOneEventDecodeAlike(t *testing.T) {
	for _, pairs := range [][]string{
		{"Юлия", "Юлия"},
		{"Юлия", `\u042E\u043B\u0438\u044F`},
		{"Юлия", " Юлия\u00a0"},
		{"+7", `\u002B7`},
		{`"+79161234567"`, `79161234567`},
		{"+79161234567", "8 (916) 123-45-67"},
		{"UserId", "userId", "Payload", "payload", "FirstName", "firstName", "MessageId", "messageID"},
		{`"MiddleName":null`, `"MiddleName":""`},
		{userID, strings.ToUpper(userID)},
		{userID, "{" + userID + "}"},
		{userID, strings.ReplaceAll(userID, "-", "")},
		{`"Version":5`, `"Version":"5"`},
		{`"Version":5`, `"Version":5.0`},
		{`"ContractVersion":1`, `"ContractVersion":"1"`},
		{`{"MessageId"`, "\uFEFF\r\n {\r\n\t\"MessageId\""},
		{`"Type"`, `"Extra":{"Type":[1,{"a":"]}"}]},"Type"`},
		{"10:00:00Z", "10:00:00"},
		{"10:00:00Z", "13:00:00.0000000+03:00"},
		{"10:00:00Z", "13:00:00+0300"},
		{"T10:00:00Z", " 13:00:00+03"},
		{"T10:00:00Z", "t10:00:00z"},
		{"Active", "ACTIVE", "Agent", "agent"},
		{"user-upserted", "User-Upserted"},
	} {
		require.Equal(t, clean, respelled(t, pairs...), pairs)
	}
}

func TestMetadataMayComeInHeadersOfAnyCase(t *testing.T) {
	var headers Headers
	for name, value := range map[string]string{
		"message-id": clean.MessageID.String(), "eventType": UserUpserted, "CONTRACT_VERSION": "1", "CreatedAt": `"2027-03-04T10:00:00Z"`,
	} {
		headers = append(headers, Header{[]byte(name), []byte(value)})
	}
	require.Equal(t, clean, russian.Decode(Record{Key: []byte(`"` + userID + `"`), Value: []byte(payload), Headers: headers}))
}

func TestAHeaderOfAnotherTypeExcusesAnyValue(t *testing.T) {
	event := russian.Decode(Record{Value: []byte{0xff, 0}, Headers: Headers{{[]byte("EventType"), []byte("pin.identity.user-blocked")}}})
	require.Equal(t, Event{Kind: Other, Passed: Passed{Type: UserBlocked, Listed: true}}, event)
}

func TestDotNetDefaultsMeanUnknown(t *testing.T) {
	event := respelled(t, "2027-03-04T10:00:00Z", "0001-01-01T00:00:00+03:00", clean.User.CompanyID.String(), uuid.Nil().String())
	require.Zero(t, event.CreatedAt)
	require.Zero(t, event.User.UpdatedAt)
	require.False(t, event.User.InCompany())
	require.Zero(t, event.Notes)
}

func TestAnAmbiguousDateIsNotedAndNotGuessed(t *testing.T) {
	event := respelled(t, "2027-03-04T10:00:00Z", "03/04/2027 10:00")
	require.Zero(t, event.User.UpdatedAt)
	require.Equal(t, NoteUnreadableTime, event.Notes)
}

func TestFaultsNameTheirCause(t *testing.T) {
	nested := func(depth int) string {
		return `"Deep":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `,"Payload"`
	}
	require.Equal(t, clean, respelled(t, `"Payload"`, nested(MaxDepth)))
	require.Equal(t, clean, respelled(t, `"Payload"`, `"Text":"`+strings.Repeat("[", 500)+`","Payload"`))
	for _, c := range []struct {
		cause    Cause
		old, new string
	}{
		{CauseTooDeep, `"Payload"`, nested(MaxDepth + 1)},
		{CauseTooLarge, "Юлия", strings.Repeat("x", MaxValueBytes)},
		{CauseUnreadable, "Юлия", "\xde\xeb\xe8\xff"}, // Windows-1251
		{CauseUnreadable, `"Юлия"`, "7"},
		{CauseUnreadable, payload, `"text"`},
		{CauseUnreadable, payload, payload + "} {"},
		{CauseMissingEventType, `"` + UserUpserted + `"`, "3"},
		{CauseMissingMessageID, clean.MessageID.String(), uuid.Nil().String()},
		{CauseMissingUserID, userID, uuid.Nil().String()},
		{CauseInvalidUserID, userID, "42"},
		{CauseInvalidVersion, `"Version":5`, `"Version":5.5`},
		{CauseInvalidVersion, `"Version":5`, `"Version":-1`},
		{CauseInvalidVersion, `"Version":5`, `"Version":9223372036854775808`},
	} {
		fault := respelled(t, c.old, c.new).Fault
		require.NotNil(t, fault, "%.40s", c.new)
		require.Equal(t, c.cause, fault.Cause, "%.40s", c.new)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{plain, payload, "", "null", `{"Payload":{"Name":{"FirstName":"\ud800\u0000"}}}`, `{"EventType":[[[`} {
		f.Add([]byte(userID), []byte(seed), "1")
	}
	for _, record := range shapes {
		for _, wrap := range wrappings {
			f.Add([]byte(wrap(quoted(userID))), []byte(wrap(string(record.Value))), inConnect(`"1"`))
		}
		f.Add(clean.User.ID[:], record.Value, "1")
	}
	f.Fuzz(func(t *testing.T, key, value []byte, header string) {
		record := Record{Key: key, Value: value, Headers: headersOf("MessageId", header, "EventType", UserUpserted)}
		event := russian.Decode(record)
		if value != nil {
			russian.Outline(record)
		}
		if event.Fault != nil || event.Kind != Upsert {
			return
		}
		u := event.User
		named := UsersOfKey(key)
		text, _ := unframe(value)
		require.True(t, json.Valid(withoutMargins(text)), "accepted what is not JSON")
		require.True(t, (u.ID == named[0] || u.ID == named[1]) && u.Version >= 1 && event.MessageID != uuid.Nil())
		require.True(t, u.Phone == "" || isE164(u.Phone))
		for _, text := range []string{u.FirstName, u.MiddleName, u.LastName, u.Type, u.Status} {
			require.True(t, utf8.ValidString(text) && !strings.Contains(text, "\x00") && utf8.RuneCountInString(text) <= MaxNameLength, "%q", text)
		}
		again := u
		russian.Normalize(&again)
		require.Equal(t, u, again, "a clean snapshot stays as it is")
	})
}

func TestEveryTextOfAUserIsAFieldThatIsDecoded(t *testing.T) {
	var u User
	texts, fields := u.Texts(), reflect.ValueOf(&u).Elem()
	for field, value := range fields.Fields() {
		if text, ok := value.Addr().Interface().(*string); ok {
			require.True(t, slices.Contains(texts[:], text), "User.%s is not in Texts", field.Name)
		}
	}
	for f := range TextFields {
		require.NotEmpty(t, f.Column(), "field %d has no line in fieldInfo", f)
		event := russian.Decode(keyed(`{"UserId":"`+userID+`","Version":1,"`+f.String()+`":"+79265550123"}`, "id", "1", "type", UserUpserted))
		require.Equal(t, "+79265550123", *event.User.Texts()[f], f)
	}
}
