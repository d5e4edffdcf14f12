package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"uuid"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

var client = &http.Client{Timeout: time.Minute}

// Engine calls the search engine and returns the status and the body.
func (r *Rig) Engine(method, path, body string) (int, []byte) {
	r.T.Helper()
	request, err := http.NewRequestWithContext(r.T.Context(), method, r.SearchURL+path, strings.NewReader(body))
	require.NoError(r.T, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	require.NoError(r.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(r.T, err)
	return response.StatusCode, answer
}

// MustEngine makes a call that must succeed.
func (r *Rig) MustEngine(method, path, body string) []byte {
	r.T.Helper()
	status, answer := r.Engine(method, path, body)
	require.Less(r.T, status, http.StatusMultipleChoices, "%s %s: %s", method, path, answer)
	return answer
}

// Doc is one copy of a user's document.
type Doc struct {
	Index   string `json:"_index"`
	ID      string `json:"_id"`
	Routing string `json:"_routing"`
	Version int64  `json:"_version"`
	Source  struct {
		CompanyID    string `json:"CompanyId"`
		Type, Status string
		IsActive     bool
		IndexedAt    string
	} `json:"_source"`
}

// Search refreshes the alias and returns every copy, on any shard, that a query matches.
func (r *Rig) Search(query string) []Doc {
	r.T.Helper()
	r.MustEngine(http.MethodPost, "/"+r.Alias+"/_refresh", "")
	var docs []Doc
	for after := ""; ; {
		var page struct{ Hits struct{ Hits []Doc } }
		require.NoError(r.T, json.Unmarshal(r.MustEngine(http.MethodPost, "/"+r.Alias+"/_search",
			fmt.Sprintf(`{"size":10000,"version":true,"sort":["UserId"],"query":{"bool":{"filter":[%s,{"range":{"UserId":{"gte":%q}}}]}}}`, query, after)), &page))
		hits := page.Hits.Hits
		if len(hits) < 10000 {
			return append(docs, hits...)
		}
		// The next page starts with the last user again, who may have another copy.
		for after = hits[len(hits)-1].ID; hits[len(hits)-1].ID == after; {
			hits = hits[:len(hits)-1]
		}
		docs = append(docs, hits...)
	}
}

// AllDocs returns every copy in the index.
func (r *Rig) AllDocs() []Doc {
	r.T.Helper()
	return r.Search(`{"match_all":{}}`)
}

// Docs returns a user's copies.
func (r *Rig) Docs(userID string) []Doc {
	r.T.Helper()
	return r.Search(fmt.Sprintf(`{"ids":{"values":[%q]}}`, userID))
}

// Matches reports whether a word of an unstored field finds the user.
func (r *Rig) Matches(userID, field, word string) bool {
	r.T.Helper()
	return len(r.Search(fmt.Sprintf(`{"bool":{"filter":[{"ids":{"values":[%q]}},{"match":{%q:%q}}]}}`, userID, field, word))) > 0
}

// HasKey reports whether the user's document has a key, as it does in every profile.
func (r *Rig) HasKey(u User, kind document.Kind, value string) bool {
	r.T.Helper()
	return r.Matches(u.ID, document.KeysField, document.KeyPrefix(uuid.MustParse(u.Company), kind)+value)
}

// RequireDoc requires that the index has exactly the snapshot's document, or none for a user in no company.
func (r *Rig) RequireDoc(u User) {
	r.T.Helper()
	docs := r.Docs(u.ID)
	if u.Company == "" {
		require.Empty(r.T, docs)
		return
	}
	require.Len(r.T, docs, 1)
	doc := docs[0]
	require.Equal(r.T, []string{u.Company, u.Company, u.Status}, []string{doc.Routing, doc.Source.CompanyID, doc.Source.Status})
	require.Equal(r.T, u.Version, doc.Version)
	for _, word := range names.Words(u.Last) {
		require.True(r.T, r.HasKey(u, document.Spelling, word), "the document has the surname")
	}
}

// Plant writes a copy of the user's document behind usersync's back, unrefreshed.
func (r *Rig) Plant(u User) {
	r.T.Helper()
	r.MustEngine(http.MethodPut, fmt.Sprintf("/%s/_doc/%s?routing=%s&version=%d&version_type=external_gte", r.Alias, u.ID, u.Company, u.Version),
		fmt.Sprintf(`{"UserId":%q,"CompanyId":%q,"FirstName":%q,"LastName":%q,"Keys":%q,"Status":%q,"IsActive":true,"Version":%d}`,
			u.ID, u.Company, u.First, u.Last, document.KeyPrefix(uuid.MustParse(u.Company), document.Spelling)+strings.ToLower(u.Last), u.Status, u.Version))
}

// Companies returns a company, another on its shard, and one on a different shard.
func (r *Rig) Companies() (home, sameShard, otherShard string) {
	r.T.Helper()
	shardOf := func(company string) int {
		var answer struct{ Shards [][]struct{ Shard int } }
		require.NoError(r.T, json.Unmarshal(r.MustEngine(http.MethodGet, "/"+r.Alias+"/_search_shards?routing="+company, ""), &answer))
		return answer.Shards[0][0].Shard
	}
	home = NewID()
	for shard := shardOf(home); sameShard == "" || otherShard == ""; {
		if company := NewID(); shardOf(company) == shard {
			sameShard = company
		} else {
			otherShard = company
		}
	}
	return home, sameShard, otherShard
}
