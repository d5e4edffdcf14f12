package secured

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/usersync/usersync/e2e/rig"
)

// The test plays Kubernetes: a pod gets no new request from some time before SIGTERM, which is what preStop buys.
func TestARollingUpdateDropsNoSearch(t *testing.T) {
	t.Parallel()
	r, engine := rig.New(t, rig.SearchOnly), startGate(t)
	user := rig.NewUser(rig.NewID())
	r.Publish(user)
	start := func() (*rig.Replica, *string) {
		addr := freeAddr(t)
		replica := r.Start(engine.with(rig.Env{"ES_API_KEY": engineKey, "API_JWT_SECRET": jwtSecret, "API_ADDR": addr}))
		r.Await("the API listens", func() bool { return strings.Contains(replica.Logs(), addr) })
		return replica, new("http://" + addr + "/v1/companies/" + user.Company + "/users")
	}
	old, url := start()
	r.Settle(r.SearchGroup)
	r.RequireDoc(user)

	var (
		endpoint atomic.Pointer[string]
		slow     atomic.Bool
		held     atomic.Int32
		callers  sync.WaitGroup
	)
	engine.fault.Store(new(func(_ http.ResponseWriter, request *http.Request) bool {
		if slow.Load() && request.URL.Query().Has("routing") && strings.HasSuffix(request.URL.Path, "/_search") {
			held.Add(1)
			time.Sleep(2500 * time.Millisecond)
		}
		return false
	}))
	endpoint.Store(url)
	const calling = 3
	for range calling {
		callers.Go(func() {
			for url := endpoint.Load(); url != nil; url = endpoint.Load() {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, *url, nil)
				bearer(searchToken(t, jwtSecret))(request)
				response, err := http.DefaultClient.Do(request)
				if !assert.NoError(t, err) {
					return
				}
				body, _ := io.ReadAll(response.Body)
				assert.NoError(t, response.Body.Close())
				assert.Contains(t, string(body), user.ID)
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	defer callers.Wait()
	defer endpoint.Store(nil)

	next, url := start()
	slow.Store(true)
	r.Await("every caller has a slow search under way", func() bool { return held.Load() >= calling })
	endpoint.Store(url)
	slow.Store(false)
	old.Terminate()
	r.Await("the new replica serves", func() bool { return next.Metric(`usersync_api_requests_total{code="200"}`) > calling })
}
