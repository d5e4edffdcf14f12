package rebuild

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

const secret = "0123456789abcdef0123456789abcdef"

func TestRebuildAndRollbackUnderLoadFailNoSearchAndEndClean(t *testing.T) {
	size, err := strconv.Atoi(cmp.Or(os.Getenv("USERSYNC_TEST_REBUILD_USERS"), "20000"))
	require.NoError(t, err)
	r := setUp(t, rig.Env{"API_JWT_SECRET": secret})
	home, sameShard, otherShard := r.Companies()
	companies := []string{home, sameShard, otherShard, rig.NewID(), rig.NewID()}
	users, landmark := crowd(size, companies...), rig.NewUser(home).Renamed("Маякова")
	for chunk := range slices.Chunk(users, 10_000) {
		r.Save(chunk...)
	}
	r.Save(landmark)
	r.MustRun("rebuild", "--rollback-window", "0") // the group tables have seen none of these users

	var searches []func() (int, []error)
	for range 2 {
		addr, err := stack.FreeAddr()
		require.NoError(t, err)
		r.Start(rig.Env{"API_ADDR": addr}).AwaitReady()
		searches = append(searches, keepSearching(t, addr, landmark))
	}
	random := rand.New(rand.NewPCG(1, 2))
	change := func(n int) {
		changes := make([]rig.User, n)
		for i := range changes {
			u := &users[random.IntN(size)]
			switch random.IntN(3) {
			case 0:
				*u = u.Renamed(fmt.Sprint("Орлова", u.Version))
			case 1:
				*u = u.MovedTo(companies[random.IntN(len(companies))])
			default:
				*u = u.MovedTo("")
			}
			changes[i] = *u
		}
		r.Publish(changes...)
	}
	underLoad := func(c *command) *command {
		pace := time.NewTicker(100 * time.Millisecond)
		defer pace.Stop()
		for ; !isClosed(c.Done()); <-pace.C {
			change(20)
		}
		return c
	}
	requireClean := func() {
		verdictOf(t, underLoad(start(r, nil, "verify", "--json")).Wait(), 0)
		r.Settle()
		require.Zero(t, verify(r, 0).Index.InFlight)
		// The same, by a comparison that shares no code with the product.
		want, got := []string{fmt.Sprint(landmark.ID, home, landmark.Version)}, []string{}
		for _, u := range users {
			if u.Company != "" {
				want = append(want, fmt.Sprint(u.ID, u.Company, u.Version))
			}
		}
		for _, doc := range r.AllDocs() {
			got = append(got, fmt.Sprint(doc.ID, doc.Routing, doc.Version))
		}
		slices.Sort(want)
		slices.Sort(got)
		require.True(t, slices.Equal(want, got), "%d documents are wanted, and the %d in the index differ", len(want), len(got))
	}

	gate := newGate(r, "/_bulk", 3)
	rebuild := start(r, gate.Env, "rebuild", "--json")
	gate.AwaitHeld()
	forgetDeletesAtOnce(r, r.Alias+"-next")
	change(1500)
	r.Settle(r.SearchGroup)
	gate.Open()
	require.Positive(t, underLoad(rebuild).Outcome().Mended, "the held pages were out of date")
	require.Equal(t, map[string]string{"-v3": "", "-v2": "-previous"}, roles(r))
	requireClean()

	underLoad(start(r, nil, "rebuild", "--rollback", "--json")).Outcome()
	require.Equal(t, map[string]string{"-v2": "", "-v3": "-previous"}, roles(r))
	requireClean()

	for _, stop := range searches {
		made, failures := stop()
		require.Positive(t, made)
		require.Empty(t, failures)
	}
}

// keepSearching looks for a user through the API until it is stopped, and then returns the count and the failures.
func keepSearching(t *testing.T, addr string, u rig.User) (stop func() (int, []error)) {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"exp": time.Now().Add(time.Hour).Unix(), "permissions": []string{"identity.users.view"}, "access_scope": "Platform",
	}).SignedString([]byte(secret))
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
		fmt.Sprintf("http://%s/v1/companies/%s/users?searchTerm=%s", addr, u.Company, url.QueryEscape(u.Last)), nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	search := func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var page struct{ Items []struct{ UserID string } }
		if json.NewDecoder(response.Body).Decode(&page) != nil || len(page.Items) == 0 || !strings.EqualFold(page.Items[0].UserID, u.ID) {
			return fmt.Errorf("%s with %d items", response.Status, len(page.Items))
		}
		return nil
	}

	var (
		made     int
		failures []error
		running  sync.WaitGroup
		stopped  = make(chan struct{})
	)
	running.Go(func() {
		pace := time.NewTicker(50 * time.Millisecond)
		defer pace.Stop()
		for ; !isClosed(stopped) && t.Context().Err() == nil; <-pace.C {
			made++
			if err := search(); err != nil {
				failures = append(failures, err)
			}
		}
	})
	return func() (int, []error) {
		close(stopped)
		running.Wait()
		return made, failures
	}
}
