package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/usersync/usersync/e2e/rig"
)

// engineProxy stands between the replicas and the real search engine.
type engineProxy struct {
	rig   *rig.Rig
	fault atomic.Pointer[fault]
}

// request is one call to the engine.
type request struct {
	method, uri string
	header      http.Header
	body        []byte
}

func (q request) isBulk() bool { return strings.Contains(q.uri, "/_bulk") }

type answer struct {
	status int
	body   []byte
}

// fault answers a request, with or without the engine.
type fault func(q request, engine func(request) answer) answer

// proxyEngine sends the engine traffic of replicas started from now on through a proxy.
func proxyEngine(r *rig.Rig) *engineProxy {
	e := &engineProxy{rig: r}
	e.heal()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, err := io.ReadAll(in.Body)
		if err != nil {
			return // the replica has gone
		}
		out := (*e.fault.Load())(request{in.Method, in.RequestURI, in.Header, body}, e.forward)
		w.WriteHeader(out.status)
		_, _ = w.Write(out.body)
	}))
	r.T.Cleanup(server.Close)
	r.Env["ES_URLS"] = server.URL
	return e
}

func (e *engineProxy) inject(f fault) { e.fault.Store(&f) }

func (e *engineProxy) heal() {
	e.inject(func(q request, engine func(request) answer) answer { return engine(q) })
}

// forward outlives the caller's request, as a packet on its way would.
func (e *engineProxy) forward(q request) answer {
	out, err := http.NewRequestWithContext(e.rig.T.Context(), q.method, e.rig.SearchURL+q.uri, bytes.NewReader(q.body))
	if err != nil {
		return answer{status: http.StatusBadGateway}
	}
	out.Header = q.header
	response, err := http.DefaultClient.Do(out)
	if err != nil {
		return answer{status: http.StatusBadGateway}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, body}
}

// refusal is an error of the engine's, for a request or for an item. The zero value is none.
type refusal struct {
	status int
	kind   string
}

func (f refusal) json() []byte {
	return fmt.Appendf(nil, `{"status":%d,"error":{"type":%q}}`, f.status, f.kind)
}

func (e *engineProxy) refuseAll(f refusal) {
	e.inject(func(request, func(request) answer) answer { return answer{f.status, f.json()} })
}

func (e *engineProxy) onBulk(f fault) {
	e.inject(func(q request, engine func(request) answer) answer {
		if q.isBulk() {
			return f(q, engine)
		}
		return engine(q)
	})
}

// refuseItems keeps the items that judge refuses from the engine, and lets the others through.
func (e *engineProxy) refuseItems(judge func(verb, userID string) refusal) {
	t := e.rig.T
	e.onBulk(func(q request, engine func(request) answer) answer {
		var items []json.RawMessage // nil where the engine is to answer
		lines := bytes.SplitAfter(q.body, []byte("\n"))
		for q.body = nil; len(lines[0]) > 0; {
			var action map[string]struct {
				ID string `json:"_id"`
			}
			assert.NoError(t, json.Unmarshal(lines[0], &action))
			verb, length := "delete", 1
			if _, ok := action["index"]; ok {
				verb, length = "index", 2
			}
			if f := judge(verb, action[verb].ID); f.status != 0 {
				items = append(items, fmt.Appendf(nil, `{%q:%s}`, verb, f.json()))
			} else {
				items, q.body = append(items, nil), append(q.body, bytes.Join(lines[:length], nil)...)
			}
			lines = lines[length:]
		}
		var passed struct{ Items []json.RawMessage }
		if len(q.body) > 0 {
			out := engine(q)
			if out.status != http.StatusOK {
				return out
			}
			assert.NoError(t, json.Unmarshal(out.body, &passed))
		}
		for i := range items {
			if items[i] == nil {
				items[i], passed.Items = passed.Items[0], passed.Items[1:]
			}
		}
		body, err := json.Marshal(map[string][]json.RawMessage{"items": items})
		assert.NoError(t, err)
		return answer{http.StatusOK, body}
	})
}

// heldBulk is a bulk request that is delayed on its way to the engine.
type heldBulk struct {
	rig            *rig.Rig
	caught, landed atomic.Bool
	release        func()
}

// holdNextBulk delays one bulk request until it is delivered. Later ones pass.
func (e *engineProxy) holdNextBulk() *heldBulk {
	gate := make(chan struct{})
	held := &heldBulk{rig: e.rig, release: sync.OnceFunc(func() { close(gate) })}
	e.rig.T.Cleanup(held.release)
	e.onBulk(func(q request, engine func(request) answer) answer {
		if !held.caught.Swap(true) {
			<-gate
			defer held.landed.Store(true)
		}
		return engine(q)
	})
	return held
}

func (h *heldBulk) await() { h.rig.Await("a bulk request is on its way", h.caught.Load) }

func (h *heldBulk) deliver() {
	h.release()
	h.rig.Await("the engine has answered the delayed request", h.landed.Load)
}
