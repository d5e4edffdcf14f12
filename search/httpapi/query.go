package httpapi

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/usersync/usersync/search"
)

var (
	parameters = []string{"searchTerm", "type", "status", "sort", "limit", "cursor"}
	// plainName is a parameter that an answer may quote. Anything else could be a piece of a badly encoded term.
	plainName = regexp.MustCompile(`^[A-Za-z_][\w.\[\]-]{0,31}$`)
)

func badQuery(format string, args ...any) error {
	return &problem{http.StatusBadRequest, "invalid_query", fmt.Sprintf(format, args...)}
}

// parseQuery refuses what it cannot read. To drop a broken or misspelt searchTerm would list the whole company instead.
func parseQuery(raw string) (search.Request, error) {
	sent, err := url.ParseQuery(raw)
	if err != nil {
		return search.Request{}, badQuery("the query string is not percent-encoded correctly")
	}
	values := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		i := slices.IndexFunc(parameters, func(known string) bool { return strings.EqualFold(known, name) })
		if i < 0 {
			if !plainName.MatchString(name) {
				name = "a parameter"
			}
			return search.Request{}, badQuery("%s is unknown: the parameters are %s", name, strings.Join(parameters, ", "))
		}
		known := parameters[i]
		if values[known] = append(values[known], sent[name]...); len(values[known]) > 1 && known != "type" && known != "status" {
			return search.Request{}, badQuery("%s is given more than once", known)
		}
	}
	req := search.Request{
		Term: values.Get("searchTerm"), Types: values["type"], Statuses: values["status"], Sort: search.Order(values.Get("sort")), Cursor: values.Get("cursor"),
	}
	if limit := values.Get("limit"); limit != "" {
		if req.Limit, err = strconv.Atoi(limit); err != nil || req.Limit == 0 {
			return search.Request{}, &problem{http.StatusBadRequest, search.CodeInvalidLimit, fmt.Sprintf("limit must be a whole number from 1 to %d", search.MaxLimit)}
		}
	}
	return req, nil
}
