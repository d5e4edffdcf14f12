package faults

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

var (
	unavailable = refusal{http.StatusServiceUnavailable, "unavailable_shards_exception"}
	overloaded  = refusal{http.StatusTooManyRequests, "es_rejected_execution_exception"}
)

func TestFailedBulksLoseNoDocumentAndCommitNothing(t *testing.T) {
	r := migrated(t, rig.SearchOnly, rig.Env{"BUFFER": "18"})
	var bulks, indexed atomic.Int64
	proxyEngine(r).onBulk(func(q request, engine func(request) answer) answer {
		commits, _ := r.Admin.FetchOffsets(t.Context(), r.SearchGroup)
		commit, _ := commits.Lookup(r.Topic, 0)
		assert.LessOrEqual(t, commit.At, indexed.Load(), "the commit is ahead of the writes")
		if bulks.Add(1) <= 2 {
			return answer{status: http.StatusInternalServerError}
		}
		indexed.Add(int64(strings.Count(string(q.body), `{"index":`)))
		return engine(q)
	})
	users := staffOn(0, 50)
	r.Publish(users...)
	r.Start(rig.Env{"BACKOFF_MIN": "400ms"})
	requireIndexed(r, users...)
	require.Greater(t, bulks.Load(), int64(2+50/3), "the batches were tiny")
}

func TestAFailedItemHoldsTheCommitThroughAKill(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine, users := proxyEngine(r), staffOn(0, 3)
	engine.refuseItems(func(_, id string) refusal { return map[string]refusal{users[1].ID: unavailable}[id] })
	r.Publish(users...)
	p := r.Start()
	awaitRetries(r, p, "search", 5)
	p.Kill()
	require.LessOrEqual(t, r.Committed(r.SearchGroup, 0), int64(1))
	require.Empty(t, r.Docs(users[1].ID))

	engine.heal()
	r.Start(rig.Env{"STATE_DIR": p.StateDir})
	requireIndexed(r, users...)
}

func TestOverloadIsWaitedOutWithGrowingPauses(t *testing.T) {
	const shortest, longest = 20 * time.Millisecond, 400 * time.Millisecond
	r := migrated(t, rig.SearchOnly, rig.Env{"BACKOFF_MIN": shortest.String(), "BACKOFF_MAX": longest.String()})
	engine, users := proxyEngine(r), staffOn(0, 30)
	engine.refuseAll(overloaded)
	r.Publish(users...)
	p := r.Start()
	requirePaused(r, p, "search", "429", len(users))
	engine.refuseItems(func(string, string) refusal { return overloaded })
	awaitRetries(r, p, "search", 4)
	requirePaused(r, p, "search", "429", len(users))

	var pauses []time.Duration
	for text := range strings.Lines(p.Logs()) {
		var line struct {
			Msg     string
			RetryIn string `json:"retry_in"`
		}
		if json.Unmarshal([]byte(text), &line) == nil && line.Msg == "partition paused" {
			pause, err := time.ParseDuration(line.RetryIn)
			require.NoError(t, err)
			pauses = append(pauses, pause)
		}
	}
	require.InEpsilon(t, shortest, pauses[0], 0.15)
	require.IsIncreasing(t, pauses[:5])
	require.Greater(t, pauses[len(pauses)-1], longest*3/4)
	require.LessOrEqual(t, slices.Max(pauses), longest)

	engine.heal()
	requireIndexed(r, users...)
}

func TestABodyLimitSplitsBatchesAndSetsAsideOnlyTheOversizedDocument(t *testing.T) {
	// Every field of a document is bounded, so only a very low limit refuses one by itself.
	const limit = 1500
	r := migrated(t, rig.SearchOnly)
	proxyEngine(r).inject(func(q request, engine func(request) answer) answer {
		if len(q.body) > limit {
			return answer{http.StatusRequestEntityTooLarge, []byte("<html><h1>413 Request Entity Too Large</h1></html>")}
		}
		return engine(q)
	})
	users, giant := staffOn(0, 200), rig.NewUserOn(0, rig.NewID())
	giant.First, giant.Middle, giant.Last = strings.Repeat("Щ", 128), strings.Repeat("Ж", 128), strings.Repeat("Ш", 128)
	r.Publish(slices.Insert(slices.Clone(users), 100, giant)...)
	r.Start()
	r.Settle(r.SearchGroup)

	requireIndex(r, users...)
	letters := r.DeadLetters(r.SearchGroup)
	require.Len(t, letters, 1)
	require.Equal(t, giant.ID, string(letters[0].Key))
	require.Equal(t, "IDENTITY_USER_SEARCH_TOO_LARGE", rig.Header(letters[0], "error-code"))
}

func TestRefusedCredentialsPauseAndHealthNamesThem(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine, users := proxyEngine(r), staff(20)
	engine.refuseAll(refusal{http.StatusUnauthorized, "security_exception"})
	p := r.Start()
	r.Publish(users...)
	requirePaused(r, p, "search", "401 Unauthorized", len(users))
	p.AwaitHealth("USERSYNC_ES_PASSWORD")
	engine.refuseAll(refusal{http.StatusForbidden, "security_exception"})
	requirePaused(r, p, "search", "403 Forbidden", len(users))

	engine.heal()
	requireIndexed(r, users...)
	awaitHealthy(r, p)
}

func TestARefusedDocumentAloneIsADeadLetterWhateverTheErrorIsCalled(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine := proxyEngine(r)
	r.Start()
	var good []rig.User
	refused := map[string]refusal{}
	for i, kind := range []string{"document_parsing_exception", "mapper_parsing_exception", "yet_to_be_invented_exception"} {
		users := staffOn(0, 3)
		refused[users[1].ID] = refusal{http.StatusBadRequest, kind}
		sofar := maps.Clone(refused)
		engine.refuseItems(func(_, id string) refusal { return sofar[id] })
		r.Publish(users...)
		r.Settle(r.SearchGroup)

		good = append(good, users[0], users[2])
		requireIndex(r, good...)
		letters := r.DeadLetters(r.SearchGroup)
		require.Len(t, letters, i+1)
		require.Equal(t, users[1].ID, string(letters[i].Key))
		require.Contains(t, string(letters[i].Value), users[1].Phone, "the letter is the original record")
		require.Contains(t, rig.Header(letters[i], "error-message"), kind)
	}
}

func TestAnAbsentDocumentIsDeletedAndAnAbsentIndexIsAnOutage(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine := proxyEngine(r)
	gone := rig.NewUserOn(0, rig.NewID())
	users := staffOn(0, 1000)
	// The two snapshots become one change, which deletes a document that was never written.
	r.Publish(append([]rig.User{users[0], gone, gone.MovedTo("")}, users[1:]...)...)
	p := r.Start()
	requireIndexed(r, users...)

	r.MustEngine(http.MethodDelete, "/"+r.Alias+"/_doc/"+users[0].ID+"?routing="+users[0].Company, "")
	engine.refuseItems(func(string, string) refusal { return refusal{http.StatusNotFound, "index_not_found_exception"} })
	r.Publish(at(9, users[0].MovedTo("")))
	requirePaused(r, p, "search", "index_not_found_exception", 1)
	engine.heal()
	requireIndexed(r, users[1:]...)
}

func TestAMissingAliasPausesAndNoIndexTakesItsName(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine := proxyEngine(r)
	p := r.Start()
	alias := "/" + r.Alias + "-v1/_alias/" + r.Alias
	requireNameFree := func() {
		status, _ := r.Engine(http.MethodHead, "/"+r.Alias, "")
		require.Equal(t, http.StatusNotFound, status)
	}
	users := staffOn(0, 2)
	r.Publish(users...)
	r.Settle(r.SearchGroup)

	// Each write has passed usersync's own check by the time that the alias goes.
	held := engine.holdNextBulk()
	r.Publish(users[0].MovedTo(""))
	held.await()
	r.MustEngine(http.MethodDelete, alias, "")
	held.deliver()
	requireNameFree()
	r.MustEngine(http.MethodPut, alias, "")
	r.Settle(r.SearchGroup)

	held = engine.holdNextBulk()
	r.Publish(renamed(users[1]))
	held.await()
	r.MustEngine(http.MethodDelete, alias, "")
	held.deliver()
	requirePaused(r, p, "search", "alias "+r.Alias+" does not exist", 1)
	requireNameFree()

	r.MustEngine(http.MethodPut, alias, "")
	requireIndexed(r, renamed(users[1]))
}

func TestAWrongMappingPausesAndMakesNoDeadLetter(t *testing.T) {
	r := migrated(t, rig.SearchOnly)
	engine, users := proxyEngine(r), staffOn(0, 10)
	moveAlias := func(from, to string) {
		r.MustEngine(http.MethodPost, "/_aliases", strings.NewReplacer("ALIAS", r.Alias, "FROM", from, "TO", to).Replace(
			`{"actions":[{"remove":{"index":"ALIAS-FROM","alias":"ALIAS"}},{"add":{"index":"ALIAS-TO","alias":"ALIAS"}}]}`))
	}
	r.MustEngine(http.MethodPut, "/"+r.Alias+"-wrong", `{"mappings":{"properties":{"LastName":{"type":"long"}}}}`)

	// The first bulk meets the wrong mapping unawares, and the engine refuses its every item.
	held := engine.holdNextBulk()
	r.Publish(users...)
	p := r.Start()
	held.await()
	moveAlias("v1", "wrong")
	held.deliver()
	requirePaused(r, p, "search", "wrong mapping", len(users))

	moveAlias("wrong", "v1")
	requireIndexed(r, users...)
}

func TestAPartitionThatStandsStillShowsInHealth(t *testing.T) {
	r := migrated(t, rig.SearchOnly, rig.Env{"WRITE_TIMEOUT": "10m"})
	held, users := proxyEngine(r).holdNextBulk(), staffOn(4, 1)
	r.Publish(users...)
	p := r.Start()
	p.AwaitHealth("stalled: partitions [4]")
	held.deliver()
	requireIndexed(r, users...)
	awaitHealthy(r, p)
}
