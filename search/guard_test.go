package search_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/searchtest"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/testenv"
)

func TestSearchWithoutAScopeIsRefused(t *testing.T) {
	_, err := search.New(nil, "unused", nil).Search(t.Context(), search.Scope{}, search.Request{})
	var refusal *search.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, search.CodeNoScope, refusal.Code)
}

func TestIndexAloneKeepsOutACompanyWithTheSameKeyPrefix(t *testing.T) {
	var twin uuid.UUID
	for i := 0; document.KeyPrefix(twin, document.Phone) != document.KeyPrefix(company, document.Phone); i++ {
		twin[0], twin[1], twin[2], twin[3] = byte(i), byte(i>>8), byte(i>>16), byte(i>>24)
	}
	f := searchtest.New(t, people("Щукина Юлия")...)
	// One shard, so that routing hides nothing; and a source that would let the stranger through.
	f.Index.Name += "one"
	require.NoError(t, f.Index.Create(t.Context(), testenv.Profile().IndexBody(1)))
	f.Searcher = search.New(f.Index.Transport, f.Index.Name, searchtest.Source(f.Pool, searchtest.Table))
	f.Add(t, searchtest.Person(twin, "Белов Олег"), searchtest.Person(company, "Белов Глеб"))
	f.Exec(t, "UPDATE identity.users SET company_id = $1", company)

	for _, term := range []string{"", "Белов", "Белоф"} {
		assert.Equal(t, []string{"Белов Глеб"}, namesOf(find(t, f, search.Request{Term: term})), term)
	}
}

func TestSourceOverrulesALaggingIndex(t *testing.T) {
	users := people("Белов Blocked", "Белов Moved", "Белов Investor", "Белов Deleted", "Белов Renamed", "Белов Same", "Белов Unblocked")
	users[6].Status = events.StatusBlocked
	f := searchtest.New(t, users...)
	f.Exec(t, `UPDATE identity.users SET status = 'blocked' WHERE first_name = 'Blocked';
		UPDATE identity.users SET company_id = gen_random_uuid() WHERE first_name = 'Moved';
		UPDATE identity.users SET company_id = NULL WHERE first_name = 'Investor';
		DELETE FROM identity.users WHERE first_name = 'Deleted';
		UPDATE identity.users SET last_name = 'Чернов', version = 2 WHERE first_name = 'Renamed';
		UPDATE identity.users SET status = 'ACTIVE' WHERE first_name IN ('Same', 'Unblocked')`)

	stale := map[string]bool{}
	for _, item := range find(t, f, search.Request{Term: "Белов"}).Items {
		stale[item.LastName+" "+item.FirstName] = item.Stale
		assert.Equal(t, events.StatusActive, item.Status)
	}
	assert.Equal(t, map[string]bool{"Чернов Renamed": true, "Белов Same": false}, stale)
}

func TestFiltersIgnoreCaseAndHoldInTheSource(t *testing.T) {
	users := people("Белов Agent", "Белов Invited", "Белов Partner", "Белов Promoted", "Белов Blocked")
	users[1].Status, users[2].Type, users[4].Status = events.StatusInvited, "partner", events.StatusBlocked
	f := searchtest.New(t, users...)
	f.Exec(t, "UPDATE identity.users SET type = 'Manager' WHERE first_name = 'Promoted'")

	assert.ElementsMatch(t, []string{"Белов Agent", "Белов Invited"}, namesOf(find(t, f, search.Request{Types: []string{"AGENT"}})))
	assert.Equal(t, []string{"Белов Partner"}, namesOf(find(t, f, search.Request{Term: "Белов", Types: []string{"Partner"}})))
	assert.Equal(t, []string{"Белов Invited"}, namesOf(find(t, f, search.Request{Types: []string{"Agent"}, Statuses: []string{"invited"}})))
	assert.Empty(t, find(t, f, search.Request{Statuses: []string{"Blocked"}}).Items)
	assert.Empty(t, find(t, f, search.Request{Types: []string{"*"}}).Items)
}

// allPages follows the cursors, and calls between after each page but the last.
func allPages(t *testing.T, f *searchtest.Fixture, req search.Request, between func()) (pages [][]string) {
	t.Helper()
	for {
		page := find(t, f, req)
		pages = append(pages, namesOf(page))
		if page.NextCursor == nil {
			return pages
		}
		req.Cursor = *page.NextCursor
		between()
	}
}

func numbered(surname string, n int) (users []events.User) {
	for i := range n {
		u := searchtest.Person(company, fmt.Sprintf("%s N%04d", surname, i))
		u.ID[0], u.ID[1] = byte(i>>8), byte(i) // equals are listed in the order of their ids
		users = append(users, u)
	}
	return users
}

func TestPagesHoldEveryoneOnceWhileTheIndexChanges(t *testing.T) {
	f := searchtest.New(t, append(numbered("Колесников", 8), numbered("Колесникова", 7)...)...)
	for _, term := range []string{"Колесников", "Kolesnik", "Калесниковым", "Rjktcybrjd"} {
		whole := namesOf(find(t, f, search.Request{Term: term, Limit: 100}))
		require.Greater(t, len(whole), 3, term)
		var paged []string
		for _, page := range allPages(t, f, search.Request{Term: term, Limit: 3}, func() { f.Add(t, people("Зайцев Новый")...) }) {
			assert.NotEmpty(t, page, "the last full page must say that it is the last")
			paged = append(paged, page...)
		}
		assert.Equal(t, whole, paged, term)
	}
}

func TestDroppedHitsNeitherShortenAPageNorEndTheResults(t *testing.T) {
	f := searchtest.New(t, numbered("Белов", 1000)...)
	f.Exec(t, "UPDATE identity.users SET status = 'Blocked' WHERE first_name NOT IN ('N0000', 'N0010', 'N0020', 'N0999')")

	assert.Equal(t, [][]string{{"Белов N0000", "Белов N0010"}, {"Белов N0020"}, {"Белов N0999"}},
		allPages(t, f, search.Request{Limit: 2}, func() {}), "a page is short only after hundreds of drops, and then has a cursor")
}

func TestSourceCanBeAnOddlyNamedViewInAnyQueryMode(t *testing.T) {
	f := searchtest.New(t, people("Щукина Юлия _ +79161234567")...)
	f.Exec(t, `CREATE TYPE state AS ENUM ('Active');
		CREATE VIEW identity."All ""users""; --" AS
		SELECT id, company_id, first_name, middle_name, last_name, phone_number, email, type, status::state, version::int, updated_at FROM identity.users`)
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		config := f.Pool.Config()
		config.ConnConfig.DefaultQueryExecMode = mode
		pool, err := pgxpool.NewWithConfig(t.Context(), config)
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		f.Searcher = search.New(f.Index.Transport, f.Index.Name, searchtest.Source(pool, `identity.All "users"; --`))
		assert.Equal(t, []string{"Щукина Юлия"}, namesOf(find(t, f, search.Request{Term: "Щукина"})), mode)
	}
}

// The engine limits the size of patterns and the number of clauses. No term
// within our own limits may run into them.
func TestEngineAcceptsTheHardestTerms(t *testing.T) {
	f := searchtest.New(t, people(team...)...)
	words := func(word string, n int) string { return strings.TrimSpace(strings.Repeat(word+" ", n)) }
	for _, term := range []string{
		strings.Repeat("щ", search.MaxTermLength), strings.Repeat("ая", 128), strings.Repeat("ch", 128), strings.Repeat("𐐀", 256), strings.Repeat("1", 256),
		strings.Repeat("a", 64), strings.Repeat("a", 63) + "@", strings.Repeat("ab", 31) + ".", strings.Repeat("@a", 128), strings.Repeat("㌖", 256),
		strings.Repeat("я", 24), strings.Repeat("xc", 12), strings.Repeat("𐐀𐐁", 12), strings.Repeat("李明", 12), "ь", "ь ъ", "٣٤٥", "ª º",
		words("chjxqchjxqchjxqchjxqchja", 8), words("яюяюяюяюяюяюяюяюяюяюяюой", 8), words("c", 8), words("YZ", 4),
		"chjxqa chjxqe chjxqu chjxqi жчшяюа жчшяюу c.x-1 jxqchoy",
		"c ch chj chjx chjxq chjxqc chjxqch chjxqchj",
	} {
		findAnywhere(t, f, term)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, letters := range []string{"aeousc", "chjxy", "оаеи", "щчжяюс", "ab1.@ -"} {
		for length := 4; length <= 25; length += 3 {
			word := func() (text string) {
				for range length {
					text += string([]rune(letters)[random.IntN(len([]rune(letters)))])
				}
				return text + " "
			}
			findAnywhere(t, f, word())
			findAnywhere(t, f, word()+word()+word())
		}
	}
	findAnywhere(t, f, words("Петрова", search.MaxWords))
}

func TestEveryNeighbourOfATypoIsFoundWithinTheEnginesClauses(t *testing.T) {
	var neighbours []string
	for _, letter := range "бвгджзклмнпртфхцчш" {
		for _, pattern := range []string{"%cосиков", "Со%cиков", "Соси%cов", "Сосико%c"} {
			neighbours = append(neighbours, fmt.Sprintf(pattern, letter)+" Пётр")
		}
	}
	f := searchtest.New(t, people(neighbours...)...)
	require.Equal(t, len(neighbours), find(t, f, search.Request{Term: "Сосиков"}).Total)
	for words := 2; words <= 8; words++ {
		findAnywhere(t, f, strings.Repeat("Сосиков ", words))
	}
}

func findAnywhere(t *testing.T, f *searchtest.Fixture, term string) {
	t.Helper()
	find(t, f, search.Request{Term: term})
	everywhere, err := search.Actor{Platform: true, CanView: true}.AuthorizeEverywhere()
	require.NoError(t, err)
	_, err = f.Searcher.Search(t.Context(), everywhere, search.Request{Term: term})
	require.NoError(t, err, term)
}
