package httpapi_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
)

// costly is a searcher whose searches last until it is closed.
type costly chan struct{}

func (c costly) Search(ctx context.Context, _ search.Scope, _ search.Request) (search.Page, error) {
	<-c
	return search.Page{Items: []search.Item{}}, ctx.Err()
}

func TestTheExcessOf200CallersGets429WhileTheOthersAreServed(t *testing.T) {
	const callers = 200
	engine, company := make(costly), uuid.New()
	s, token := serve(t, engine, httpapi.Config{Timeout: time.Minute}), sign(t, member(company))
	answers := make(chan answer, callers)
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() {
			var got answer
			defer func() { answers <- got }() // also where get fails the test
			got = s.get(t, token, company.String(), term("Юлия"))
		})
	}
	for range callers - httpapi.DefaultConcurrency {
		refused := <-answers
		assert.Equal(t, http.StatusTooManyRequests, refused.status)
		assert.Equal(t, search.CodeOverloaded, refused.Error.Code)
	}
	close(engine)
	calling.Wait()
	for range httpapi.DefaultConcurrency {
		require.Equal(t, http.StatusOK, (<-answers).status)
	}
	require.Equal(t, http.StatusOK, s.get(t, token, company.String(), term("Юлия")).status)
}
