package events

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func edited(pairs ...string) Record { return keyed(strings.NewReplacer(pairs...).Replace(plain)) }

func places(t *testing.T, texts map[Field]string) map[Field]Place {
	t.Helper()
	all := map[Field]Place{}
	for f, text := range texts {
		var err error
		all[f], err = ParsePlace(text)
		require.NoError(t, err)
	}
	return all
}

func TestEnumsAsNumbersNeedTheirNames(t *testing.T) {
	named := rulesFor(Mapping{Statuses: map[string]string{"0": "Invited", "1": "Active"}, Types: map[string]string{"1": "Agent"}})
	for _, one := range []string{`1`, `"1"`, `1.0`, `{"Value":1}`} {
		record := edited(`"Active"`, one, `"Agent"`, one)
		assert.Equal(t, clean, named.Decode(record), one)
		assert.ErrorContains(t, russian.Decode(record).MembershipFault, "Status is the number 1", one)
	}
	assert.Equal(t, clean, named.Decode(keyed(plain)), "names stay as they are")
	assert.Equal(t, clean, respelled(t, `"Active"`, `{"Id":1,"Name":"Active"}`), "an enum class")
	fault := named.Decode(edited(`"Agent"`, "4")).MembershipFault
	require.Equal(t, CauseNumericEnum, fault.Cause)
	require.Contains(t, fault.Reason, "enums.Type")
	require.NotContains(t, russian.Decode(edited(`"Agent"`, "79161234567")).MembershipFault.Reason, "7916")
}

func TestMappedFieldsAreFoundInsideWrappers(t *testing.T) {
	rules := rulesFor(Mapping{Places: places(t, map[Field]string{
		FieldMessageID: "header:x-message", FieldCompanyID: "Payload.OrganizationId", FieldLastName: "payload.name.surname",
	})})
	value := string(edited("CompanyId", "OrganizationId", "LastName", "Surname", messageIDText, "not this one").Value)
	for _, value := range []string{value, quoted(value), inConnect(value)} {
		assert.Equal(t, clean, rules.Decode(keyed(value, "X-Message", messageIDText)), value)
	}
	for _, text := range []string{"", "a..b", "header:", "Items[0].Id"} {
		_, err := ParsePlace(text)
		assert.ErrorContains(t, err, "is no place", text)
	}
}

func TestAPathFindsItsFieldInEitherUnicodeForm(t *testing.T) {
	rules := rulesFor(Mapping{Places: places(t, map[Field]string{FieldEmail: "Payload.Имеи\u0306л"})})
	require.Equal(t, clean, rules.Decode(edited("Email", "имейл")))
}

func TestABareClassNameListsThatClassInAnyNamespace(t *testing.T) {
	rules := rulesFor(Mapping{Upserted: []string{"UserUpsertedKafkaEvent"}})
	for eventType, kind := range map[string]Kind{
		"UserUpsertedKafkaEvent": Upsert, "urn:message:Pin.Identity:UserUpsertedKafkaEvent": Upsert,
		"Pin.Identity.UserUpsertedKafkaEvent, Pin.Identity, Version=1.0.0.0": Upsert,
		"AdminUserUpsertedKafkaEvent":                                        Other, UserUpserted: Other,
	} {
		assert.Equal(t, kind, rules.Decode(edited(UserUpserted, eventType)).Kind, eventType)
	}
}

func TestAnAbsentFieldIsToldFromANull(t *testing.T) {
	for _, c := range []struct {
		old, new         string
		absent, doubtful Field
	}{
		{`"MiddleName":null,`, "", FieldMiddleName, fieldCount},
		{`"CompanyId"`, `"Unrelated"`, FieldCompanyID, fieldCount},
		{`"CompanyId"`, `"OrganizationId"`, FieldCompanyID, FieldCompanyID},
		{`"LastName"`, `"Unrelated"`, FieldLastName, FieldLastName},
		{`"Status":"Active",`, "", FieldStatus, FieldStatus},
	} {
		assert.Equal(t, Omissions{c.absent.Set(), c.doubtful.Set() & Content}, respelled(t, c.old, c.new).Omitted, c.old)
	}
	optional := rulesFor(Mapping{Optional: FieldLastName.Set()})
	require.Zero(t, optional.Decode(edited("LastName", "Unrelated")).Omitted.Doubtful)
}

func TestTheSourceCompletesOnlyWhatItCanProve(t *testing.T) {
	at := func(version int64) *User { u := clean.User; u.Version = version; return &u }
	status, company := FieldStatus.Set(), FieldCompanyID.Set()

	u := at(5)
	u.Status = ""
	assert.Equal(t, Completion{Lost: status, Unknown: status}, u.Complete(Omissions{status, status}, at(4)), "a lagging source")
	assert.Equal(t, Completion{Lost: status}, u.Complete(Omissions{status, status}, at(5)))
	assert.Equal(t, clean.User, *u)

	assert.Equal(t, Completion{Lost: company}, u.Complete(Omissions{Absent: company}, at(5)), "the user has stayed")
	assert.True(t, u.InCompany())
	moved := at(5)
	moved.CompanyID = clean.MessageID
	assert.Equal(t, Completion{Lost: company, Unknown: company}, u.Complete(Omissions{Absent: company}, moved), "only an event moves a user")
	assert.Equal(t, Completion{}, u.Complete(Omissions{Absent: company}, &User{Version: 5}), "the user has left")
	assert.False(t, u.InCompany())
}

func TestTimesAreReadAsSerializersWriteThem(t *testing.T) {
	for _, text := range []string{
		`"2027-03-04T10:00:00.0000000Z"`, `"2027-03-04 10:00:00"`, `"2027-03-04T13:00+03:00"`, `"20270304T100000Z"`,
		`"2027-03-04T13:00:00+03:00[Europe/Moscow]"`, `"2027-03-04 13:00:00 +0300 MSK"`,
		`1804154400`, `1804154400.0`, `"1804154400000"`, `1804154400000000`, `1804154400000000000`, `639397512000000000`,
		`"\/Date(1804154400000)\/"`, `"/Date(1804154400000+0300)/"`, `{"DateTime":"/Date(1804154400000)/","OffsetMinutes":180}`,
		`"Thu, 04 Mar 2027 10:00:00 GMT"`, `"04.03.2027 10:00:00"`, `"Mar 4, 2027, 10:00:00\u202fAM"`,
		`[2027,3,4,10,0]`, `{"seconds":"1804154400","nanos":0}`, `{"$date":"2027-03-04T10:00:00Z"}`,
	} {
		assert.Equal(t, clean, respelled(t, `"2027-03-04T10:00:00Z"`, text), text)
	}
	unmistakable, _ := ParseTime("3/24/2027 10:00:00 PM")
	require.Equal(t, time.Date(2027, 3, 24, 22, 0, 0, 0, time.UTC), unmistakable)
}
