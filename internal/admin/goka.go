package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/gorilla/mux"
	"github.com/lovoo/goka/web/monitor"
	"github.com/lovoo/goka/web/query"
)

// rowTimeout bounds the search for a row in other replicas' partitions.
const rowTimeout = 20 * time.Second

var errNotUserID = errors.New("the key must be a UserId")

// mountGoka serves goka's own pages. Its monitor cannot let go of a processor
// that has stopped, so each request gets one made of the processors running now.
func mountGoka(pages *http.ServeMux, runners []Running) {
	pages.HandleFunc("GET /monitor/", func(w http.ResponseWriter, r *http.Request) {
		router := mux.NewRouter()
		server := monitor.NewServer("/monitor", router)
		attached := 0
		for _, runner := range runners {
			if processor := runner.Goka(); processor != nil {
				server.AttachProcessor(processor)
				attached++
			}
		}
		router.Use(onlyProcessorsBelow(attached))
		router.ServeHTTP(w, r)
	})
	pages.HandleFunc("GET /query/", func(w http.ResponseWriter, r *http.Request) {
		router := mux.NewRouter()
		server := query.NewServer("/query", router)
		for _, runner := range runners {
			// It fails only for a name that is taken, and the groups' names differ.
			_ = server.AttachSource(runner.Group.Table(), func(key string) (any, error) {
				user, err := uuid.Parse(key)
				if err != nil {
					return nil, errNotUserID
				}
				ctx, cancel := context.WithTimeout(r.Context(), rowTimeout)
				defer cancel()
				row, err := runner.Row(ctx, user)
				if row == nil {
					return nil, err
				}
				return row, err
			})
		}
		router.ServeHTTP(w, r)
	})
}

// onlyProcessorsBelow keeps from goka an index one past its last processor or
// view, at which it panics. An open monitor page asks for one during a restart.
func onlyProcessorsBelow(count int) mux.MiddlewareFunc {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			index, err := strconv.Atoi(mux.Vars(r)["idx"])
			if err == nil && (index >= count || !strings.Contains(r.URL.Path, "/processor/")) {
				http.NotFound(w, r)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}
