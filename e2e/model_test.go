package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

// model is what the sinks should hold: each user's newest snapshot that is valid for them.
type model struct {
	cards, index           map[string]rig.User
	crmLetters, docLetters int
}

func keepNewest(into map[string]rig.User, u rig.User) {
	if u.Version > into[u.ID].Version {
		into[u.ID] = u
	}
}

var surnames = []string{"Щукина", "Белова", "Орлова", "Волкова", "Соколова", "Зайцева", "Морозова"}

// backlog returns events for the users, whom it moves on, with duplicates, late versions and bad records among them.
func (m *model) backlog(random *rand.Rand, users []rig.User, companies []string, events int) []*kgo.Record {
	var records, good, delayed []*kgo.Record
	for len(records)+len(delayed) < events {
		u := &users[random.IntN(len(users))]
		*u = u.Renamed(surnames[random.IntN(len(surnames))])
		switch roll := random.IntN(100); {
		case roll < 10:
			u.Company = companies[random.IntN(len(companies))]
		case roll < 13:
			u.Company = ""
		case roll < 23:
			u.Phone = rig.NewPhone()
		case roll < 28:
			u.Status = []string{"Active", "Blocked"}[random.IntN(2)]
		}

		record := u.Record()
		switch roll := random.IntN(100); {
		case roll < 1:
			record.Value = record.Value[:len(record.Value)/2]
			m.crmLetters, m.docLetters = m.crmLetters+1, m.docLetters+1
		case roll < 2:
			record = inPayload("PhoneNumber", "n/a")(*u)
			keepNewest(m.index, *u)
			m.crmLetters++
		case roll < 3:
			record = inPayload("Status", 3)(*u)
			keepNewest(m.cards, *u)
			m.docLetters++
		case roll < 4:
			record = inEnvelope("EventType", "pin.identity.user-blocked")(*u)
		default:
			keepNewest(m.cards, *u)
			keepNewest(m.index, *u)
			if good = append(good, record); roll < 9 {
				delayed, record = append(delayed, record), rig.Copy(good[random.IntN(len(good))])
			}
		}
		records = append(records, record)
		if len(delayed) > 1500 {
			records, delayed = append(records, delayed[:500]...), delayed[500:]
		}
	}
	return append(records, delayed...)
}

func (m *model) require(t *testing.T, r *rig.Rig, cardCount int) {
	t.Helper()
	cards := r.Cards("true")
	require.Len(t, cards, cardCount)
	for _, card := range cards {
		if u, seen := m.cards[card.UserID]; seen {
			require.Equal(t, card.Showing(u), card)
		} else {
			require.LessOrEqual(t, card.Version, int64(1), "untouched, or filled from the source as a new link")
		}
	}

	var got, want []string
	describe := func(id, company, status, last string, version int64) string {
		return fmt.Sprint(id, company, status, last, version)
	}
	for _, last := range surnames {
		for _, doc := range r.Search(fmt.Sprintf(`{"regexp":{"Keys":%q}}`, document.AnyKeyPrefix(document.Spelling)+names.Words(last)[0])) {
			require.Equal(t, doc.Routing, doc.Source.CompanyID)
			require.Equal(t, doc.Source.Status == "Active", doc.Source.IsActive)
			got = append(got, describe(doc.ID, doc.Routing, doc.Source.Status, last, doc.Version))
		}
	}
	expected := map[string]bool{}
	for _, u := range m.index {
		if u.Company != "" {
			want = append(want, describe(u.ID, u.Company, u.Status, u.Last, u.Version))
			expected[want[len(want)-1]] = true
		}
	}
	for _, doc := range got {
		require.True(t, expected[doc], "a wrong or second copy: %s", doc)
		delete(expected, doc)
	}
	require.Empty(t, expected, "missing documents")
	require.Len(t, r.AllDocs(), len(want))
	require.Len(t, r.DeadLetters(r.CRMGroup), m.crmLetters)
	require.Len(t, r.DeadLetters(r.SearchGroup), m.docLetters)
}

func TestBothSinksEqualTheModelAfter100000EventsAndAWipedState(t *testing.T) {
	const userCount, eventCount = 20_000, 100_000
	r := rig.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	companies := make([]string, 40)
	for i := range companies {
		companies[i] = rig.NewID()
	}
	users := make([]rig.User, userCount)
	for i := range users {
		users[i] = rig.NewUser(companies[random.IntN(len(companies))])
	}
	r.Save(users...)
	r.Exec(`insert into crm.clients (tenant_id, investor_user_id, first_name, last_name, phone_number)
		select md5(left(id::text, 1) || n)::uuid, id, 'Имя', 'Фамилия', phone_number
		from identity.users, generate_series(1, get_byte(uuid_send(id), 3) % 3) n`)
	cardCount := r.Count("select count(*) from crm.clients")

	m := &model{cards: map[string]rig.User{}, index: map[string]rig.User{}}
	r.Produce(m.backlog(random, users, companies, eventCount)...)
	first := r.Start()
	r.Settle()
	m.require(t, r, cardCount)
	first.Terminate()

	// Each user's snapshot from before the move comes late as well: only a recovered row can stop it.
	var moves []rig.User
	elsewhere := []string{rig.NewID(), rig.NewID(), rig.NewID(), rig.NewID(), rig.NewID()}
	known := 0
	for _, u := range users {
		if last, seen := m.index[u.ID]; seen {
			moves, known = append(moves, last), known+1
		}
		moved := u.MovedTo(elsewhere[random.IntN(len(elsewhere))])
		moves = append(moves, moved)
		keepNewest(m.cards, moved)
		keepNewest(m.index, moved)
	}
	r.Send(moves...)
	second := r.Start() // with an empty state directory
	r.Settle()
	m.require(t, r, cardCount)
	require.EqualValues(t, known, second.Metric("identity_user_search_stale_total"), "every row was recovered")
}
