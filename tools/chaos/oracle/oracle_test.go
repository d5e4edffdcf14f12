package oracle

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

const phoneA, phoneB = "+79160000001", "+79160000002"

func upsert(user string, version int64, company, phone string) *kgo.Record {
	return &kgo.Record{Key: []byte(user), Value: fmt.Appendf(nil, `{"MessageId":"m","EventType":"pin.identity.user-upserted","Payload":
		{"UserId":%q,"Version":%d,"CompanyId":%q,"PhoneNumber":%q,"Name":{"FirstName":"Anna","LastName":"Orlova"},"Type":"Agent","Status":"Active"}}`,
		user, version, company, phone)}
}

func truthOf(records ...*kgo.Record) *Truth {
	for i, record := range records {
		record.Topic, record.Offset = "users", int64(i)
	}
	return derive(records)
}

func kinds(v Verdict) (found []Kind) {
	for _, f := range v.Findings {
		found = append(found, f.Kind)
	}
	return found
}

func TestOnlyAHigherVersionUndoesANullValue(t *testing.T) {
	history := []*kgo.Record{upsert("u", 2, "A", phoneA), {Key: []byte("u")}, upsert("u", 2, "A", phoneA), upsert("u", 1, "B", phoneA)}
	u := truthOf(history...).users["u"]
	assert.Nil(t, u.indexed())
	assert.EqualValues(t, 2, u.card.Version, "cards ignore a null value")

	u = truthOf(append(history, upsert("u", 3, "C", "unknown"))...).users["u"]
	assert.Equal(t, "C", u.indexed().CompanyID)
	assert.EqualValues(t, 2, u.card.Version, "cards refuse a snapshot without a phone")
}

func TestEachWayOfSpoilingACardIsFound(t *testing.T) {
	truth := truthOf(upsert("a", 2, "", phoneA), upsert("a", 3, "", phoneB), upsert("b", 2, "", phoneB), upsert("b", 3, "", phoneA))
	written := func(user, phone string) card {
		return card{
			ID: user, Ledger: cardFields{Tenant: "t", User: user, Phone: "+70", Comment: "call back"},
			Stored: cardFields{Tenant: "t", User: user, First: "Anna", Last: "Orlova", Phone: phone, Version: 3, Comment: "call back"},
			Text:   cardText{Tenant: "t", FullName: "Orlova Anna", Digits: phone[1:]},
		}
	}
	spoiled := func(spoil func(*card)) []card {
		c := written("a", phoneB)
		spoil(&c)
		return []card{c}
	}
	waiting := func(user, has, wants, holder string) card {
		c := written(user, has)
		c.Conflict = conflict{"t", user, wants, holder, 3}
		return c
	}
	unlinked := cardFields{Tenant: "t", Phone: phoneB}
	squatter := card{ID: "s", Ledger: unlinked, Stored: unlinked}

	for name, test := range map[string]struct {
		cards []card
		want  []Kind
	}{
		"right":               {[]card{written("a", phoneB), written("b", phoneA)}, nil},
		"rightly waiting":     {[]card{waiting("a", phoneA, phoneB, "s"), squatter}, nil},
		"behind":              {spoiled(func(c *card) { c.Stored.Version = 2 }), []Kind{LostUpdate}},
		"ahead":               {spoiled(func(c *card) { c.Stored.Version = 4 }), []Kind{WrongCard}},
		"comment lost":        {spoiled(func(c *card) { c.Stored.Comment = "" }), []Kind{LostEdit}},
		"old search document": {spoiled(func(c *card) { c.Text.Digits = phoneA[1:] }), []Kind{WrongCard}},
		"deleted yet written": {spoiled(func(c *card) { c.Ledger.Deleted, c.Stored.Deleted = true, true }), []Kind{WrongCard}},
		"conflict left open":  {spoiled(func(c *card) { c.Conflict.Phone = phoneB }), []Kind{WrongConflict}},
		"free number untaken": {[]card{waiting("a", phoneA, phoneB, "s")}, []Kind{WrongCard}},
		"no conflict noted":   {[]card{written("a", phoneA), squatter}, []Kind{WrongConflict}},
		"left parked":         {[]card{waiting("a", "+99900000000001", phoneB, "s"), squatter}, []Kind{WrongCard}},
		"swap stuck":          {[]card{waiting("a", phoneA, phoneB, "b"), waiting("b", phoneB, phoneA, "a")}, []Kind{WrongConflict, WrongConflict}},
	} {
		var v Verdict
		v.compareCards(truth, test.cards)
		assert.Equal(t, test.want, kinds(v), name)
	}
}

func TestEachWayOfSpoilingTheIndexIsFound(t *testing.T) {
	truth := truthOf(upsert("u", 1, "A", phoneA), upsert("u", 2, "B", phoneA), upsert("gone", 2, "", phoneB))
	copyOf := func(user, company string, version int64) indexCopy {
		return indexCopy{user, company, version, stored{UserID: user, CompanyID: company, Type: "Agent", Status: "Active", IsActive: true, Version: version}}
	}
	right, leaky := copyOf("u", "B", 2), copyOf("u", "B", 2)
	leaky.Source.LastName = "Orlova"
	for name, test := range map[string]struct {
		copies []indexCopy
		want   []Kind
	}{
		"right":       {[]indexCopy{right}, nil},
		"absent":      {nil, []Kind{LostUpdate}},
		"behind":      {[]indexCopy{copyOf("u", "B", 1)}, []Kind{LostUpdate}},
		"left behind": {[]indexCopy{copyOf("u", "A", 1), right}, []Kind{MisplacedDocument}},
		"revived":     {[]indexCopy{right, copyOf("gone", "A", 1)}, []Kind{LeftoverDocument}},
		"name stored": {[]indexCopy{leaky}, []Kind{WrongDocument}},
	} {
		var v Verdict
		v.compareCopies(truth, test.copies)
		assert.Equal(t, test.want, kinds(v), name)
	}
}

func TestEachWayOfSpoilingADeadLetterIsFound(t *testing.T) {
	good, bad := upsert("u", 1, "A", phoneA), upsert("u", 2, "A", "unknown")
	truth := truthOf(good, bad)
	letter := func(of *kgo.Record, cause string) *kgo.Record {
		l := &kgo.Record{Key: of.Key, Value: of.Value}
		for key, value := range map[string]string{
			"error-code": crm.prefix + cause, "error-message": "why", "source-topic": "users", "source-partition": "0", "source-offset": fmt.Sprint(of.Offset),
		} {
			l.Headers = append(l.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
		}
		return l
	}
	right, emptied := letter(bad, "INVALID_PHONE"), letter(bad, "INVALID_PHONE")
	emptied.Value = nil
	for name, test := range map[string]struct {
		letters []*kgo.Record
		want    []Kind
	}{
		"right, twice": {[]*kgo.Record{right, right}, nil},
		"absent":       {nil, []Kind{MissingLetter}},
		"good record":  {[]*kgo.Record{right, letter(good, "CARD_RACE")}, []Kind{NeedlessLetter}},
		"wrong code":   {[]*kgo.Record{letter(bad, "UNREADABLE")}, []Kind{WrongLetter, MissingLetter}},
		"no value":     {[]*kgo.Record{emptied}, []Kind{WrongLetter, MissingLetter}},
	} {
		var v Verdict
		v.compareLetters(truth, crm, test.letters)
		assert.Equal(t, test.want, kinds(v), name)
	}
}
