package httpapi_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
	"github.com/usersync/usersync/search/searchtest"
)

// evaluationData lies beside the repository, not in it.
const evaluationData = "../../../shared/data"

type labelledQuery struct {
	Class    string
	Company  uuid.UUID
	Term     string
	Relevant []uuid.UUID // empty when the right answer is nobody
}

func TestEvaluationMeetsTheAccuracyTargets(t *testing.T) {
	s := serve(t, searchtest.New(t, evaluationUsers(t, "search")...).Searcher, httpapi.Config{})
	classes, overall := evaluate(t, s, readLines[labelledQuery](t, "search/queries.jsonl"))

	assert.GreaterOrEqual(t, overall.share(overall.first), 99.0, "hit@1")
	assert.GreaterOrEqual(t, overall.share(overall.topTen), 99.5, "hit@10")
	require.Contains(t, classes, "none")
	for name, class := range classes {
		target := 95.0
		if name == "none" {
			target = 98
		}
		assert.GreaterOrEqual(t, class.share(class.first), target, name)
	}
}

func TestEvaluationOfHardTermsMeetsTheAccuracyTargets(t *testing.T) {
	s := serve(t, searchtest.New(t, evaluationUsers(t, "search-hard")...).Searcher, httpapi.Config{})
	classes, overall := evaluate(t, s, readLines[labelledQuery](t, "search-hard/queries.jsonl"))

	assert.GreaterOrEqual(t, overall.share(overall.first), 96.0, "hit@1")
	require.Len(t, classes, 16)
	for name, class := range classes {
		assert.GreaterOrEqual(t, class.share(class.first), cmp.Or(map[string]float64{"none": 98, "near": 90}[name], 88), name)
	}
}

func evaluationUsers(t *testing.T, set string) (users []events.User) {
	t.Helper()
	for _, row := range readLines[struct {
		UserID, CompanyID                                           uuid.UUID
		FirstName, MiddleName, LastName, PhoneNumber, Email, Status string
	}](t, set+"/users.jsonl") {
		users = append(users, events.User{
			ID: row.UserID, CompanyID: row.CompanyID, Version: 1, Type: "Agent", Status: row.Status,
			FirstName: row.FirstName, MiddleName: row.MiddleName, LastName: row.LastName, Phone: row.PhoneNumber, Email: row.Email,
		})
	}
	return users
}

func readLines[T any](t *testing.T, name string) (rows []T) {
	t.Helper()
	if _, err := os.Stat(evaluationData); os.IsNotExist(err) {
		t.Skip("the evaluation data is not part of the repository, and ../shared/data is absent")
	}
	data, err := os.ReadFile(filepath.Join(evaluationData, name))
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		var row T
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

// tally counts right answers. Where nobody is relevant, an empty one is right, and for a near miss so are guesses.
type tally struct{ queries, first, topTen int }

func (c tally) share(right int) float64 { return 100 * float64(right) / float64(c.queries) }

func (c tally) with(rank int) tally {
	c.queries++
	if rank == 0 {
		c.first++
	}
	if rank >= 0 {
		c.topTen++
	}
	return c
}

// evaluate logs each miss and a table. The overall tally leaves out the queries
// that should find nobody.
func evaluate(t *testing.T, s server, queries []labelledQuery) (classes map[string]tally, overall tally) {
	t.Helper()
	classes = map[string]tally{}
	for _, q := range queries {
		a := s.get(t, sign(t, member(q.Company)), q.Company.String(), term(q.Term)+"&limit=10")
		require.Equal(t, http.StatusOK, a.status, "%q: %s", q.Term, a.body)
		rank := slices.IndexFunc(a.Items, func(item search.Item) bool { return slices.Contains(q.Relevant, item.UserID) })
		if len(q.Relevant) > 0 {
			overall = overall.with(rank)
		} else if len(a.Items) == 0 || q.Class == "near" && !slices.ContainsFunc(a.Items, func(item search.Item) bool { return !item.Guess }) {
			rank = 0
		}
		classes[q.Class] = classes[q.Class].with(rank)
		if rank != 0 {
			found := "nobody"
			if len(a.Items) > 0 {
				found = fmt.Sprintf("%s %s (%.0f)", a.Items[0].LastName, a.Items[0].FirstName, a.Items[0].Score)
			}
			t.Logf("miss in %s: %q found %s first, the right user at rank %d", q.Class, q.Term, found, rank+1)
		}
	}
	table := fmt.Sprintf("\n%-22s %7s %7s %7s\n", "class", "queries", "hit@1", "hit@10")
	row := func(name string, c tally) {
		table += fmt.Sprintf("%-22s %7d %6.1f%% %6.1f%%\n", name, c.queries, c.share(c.first), c.share(c.topTen))
	}
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		row(name, classes[name])
	}
	row("all but none", overall)
	t.Log(table)
	return classes, overall
}
