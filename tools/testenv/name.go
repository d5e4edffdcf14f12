package testenv

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// searchUsed spares a package that never searches from starting an engine just to clean it.
var searchUsed atomic.Bool

// Name returns a unique name of lower-case letters and digits, for topics,
// groups and aliases. Indices that begin with it are deleted when the test ends.
func Name(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	t.Cleanup(func() {
		if searchUsed.Load() {
			deleteIndices(t, name)
		}
	})
	return name
}

// uniqueName has a fixed length, so that no name is a prefix of another.
func uniqueName() string { return "test" + strings.ToLower(rand.Text()[:12]) }

// deleteIndices names each index, because Elasticsearch refuses to delete by wildcard.
func deleteIndices(t testing.TB, prefix string) {
	t.Helper()
	var indices []struct{ Index string }
	listing := callSearch(t, http.MethodGet, "/_cat/indices/"+prefix+"*?format=json&h=index&expand_wildcards=all")
	require.NoError(t, json.Unmarshal(listing, &indices))
	for _, index := range indices {
		callSearch(t, http.MethodDelete, "/"+index.Index+"?ignore_unavailable=true")
	}
}

func callSearch(t testing.TB, method, path string) []byte {
	t.Helper()
	req, err := http.NewRequest(method, SearchURL(t)+path, nil)
	require.NoError(t, err)
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode, "%s %s: %s", method, path, body)
	return body
}
