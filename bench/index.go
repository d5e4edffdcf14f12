package main

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/names"
	"github.com/usersync/usersync/sinks/elastic/document"
)

const shards = 3

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * partitions, DisableCompression: true}}

// request returns the body of a successful answer.
func request(ctx context.Context, method, url string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.500s", method, url, response.Status, answer)
	}
	return answer, err
}

// index is one run's index, under usersync's mapping or the plain one.
type index struct {
	engineURL, name string
	ownMapping      bool
	profile         document.Profile
}

func (x index) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	return request(ctx, method, x.engineURL+"/"+x.name+path, body)
}

// plainDocument is what bento/search.yaml makes of an event.
type plainDocument struct {
	UserID                                 uuid.UUID `json:"UserId"`
	CompanyID                              uuid.UUID `json:"CompanyId"`
	Version                                int64
	LastName, FirstName, MiddleName        string
	NameTranslit, PhoneDigits, EmailPrefix string
	Type, Status                           string
	IsActive                               bool
	SchemaVersion                          int
	UpdatedAt, IndexedAt                   time.Time
}

func (x index) appendDocument(body []byte, u *events.User) ([]byte, error) {
	if x.ownMapping {
		return x.profile.Append(body, u, time.Now()), nil
	}
	mailbox, _, _ := strings.Cut(u.Email, "@")
	encoded, err := json.Marshal(&plainDocument{
		UserID: u.ID, CompanyID: u.CompanyID, Version: u.Version, LastName: u.LastName, FirstName: u.FirstName, MiddleName: u.MiddleName,
		NameTranslit: u.FirstName + " " + u.MiddleName + " " + u.LastName, PhoneDigits: u.Phone[1:], EmailPrefix: mailbox,
		Type: u.Type, Status: u.Status, IsActive: u.IsActive(), SchemaVersion: 1, UpdatedAt: u.UpdatedAt, IndexedAt: time.Now(),
	})
	return append(body, encoded...), err
}

// bulkBody indexes the events' snapshots: with a version guard under usersync's mapping, and as Bento does under the plain one.
func (x index) bulkBody(t traffic, list []event) (body []byte, err error) {
	for _, e := range list {
		u := t.snapshot(e.user, e.version)
		body = fmt.Appendf(body, `{"index":{"_id":"%s","routing":"%s"`, u.ID, u.CompanyID)
		if x.ownMapping {
			body = fmt.Appendf(body, `,"version":%d,"version_type":"external_gte"`, u.Version)
		}
		if body, err = x.appendDocument(append(body, "}}\n"...), &u); err != nil {
			return nil, err
		}
		body = append(body, '\n')
	}
	return body, nil
}

func (x index) bulk(ctx context.Context, body []byte) error {
	answer, err := x.call(ctx, http.MethodPost, "/_bulk?filter_path=items.*.error", body)
	if err == nil && bytes.Contains(answer, []byte(`"error"`)) {
		return fmt.Errorf("bulk: %.500s", answer)
	}
	return err
}

var anyCase = json.MatchCaseInsensitiveNames(true)

type hit struct {
	ID      uuid.UUID `json:"_id"`
	Routing uuid.UUID `json:"_routing"`
	Version int64     `json:"_version"`
	Source  struct {
		Version          int64
		Status, Checksum string
	} `json:"_source"`
}

type page struct {
	ScrollID string `json:"_scroll_id"`
	Hits     struct{ Hits []hit }
}

func (x index) search(ctx context.Context, path, format string, args ...any) (found page, err error) {
	answer, err := request(ctx, http.MethodPost, x.engineURL+path, fmt.Appendf(nil, format, args...))
	if err == nil {
		err = json.Unmarshal(answer, &found, anyCase)
	}
	return found, err
}

// each refreshes the index and visits every document.
func (x index) each(ctx context.Context, visit func(hit) error) error {
	if _, err := x.call(ctx, http.MethodPost, "/_refresh", nil); err != nil {
		return err
	}
	found, err := x.search(ctx, "/"+x.name+"/_search?scroll=1m", `{"size":10000,"sort":["_doc"],"version":true}`)
	for ; err == nil && len(found.Hits.Hits) > 0; found, err = x.search(ctx, "/_search/scroll", `{"scroll":"1m","scroll_id":%q}`, found.ScrollID) {
		for _, h := range found.Hits.Hits {
			if err := visit(h); err != nil {
				return err
			}
		}
	}
	if err == nil {
		_, err = request(ctx, http.MethodDelete, x.engineURL+"/_search/scroll", fmt.Appendf(nil, `{"scroll_id":%q}`, found.ScrollID))
	}
	return err
}

// check requires exactly one document for each user with a valid event, which
// shows one of that user's snapshots. It returns how many are not the newest.
func (x index) check(ctx context.Context, d dataset) (outdated int, err error) {
	versions, _ := d.newest()
	seen := make([]bool, len(versions))
	var last events.User
	err = x.each(ctx, func(h hit) error {
		user, version := numberOf(h.ID), h.Source.Version
		if x.ownMapping {
			version = h.Version
		}
		if user >= len(versions) || seen[user] || version < enteredVersion || version > versions[user] {
			return fmt.Errorf("user %s has a document too many, at version %d", h.ID, version)
		}
		seen[user], last = true, d.traffic.snapshot(user, version)
		if h.Routing != last.CompanyID || h.Source.Status != last.Status || x.ownMapping && h.Source.Checksum != document.Checksum(&last) {
			return fmt.Errorf("the document of user %s does not show version %d", h.ID, version)
		}
		if version < versions[user] {
			outdated++
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	for user, version := range versions {
		if version > 0 && !seen[user] {
			return 0, fmt.Errorf("user %s has no document", userID(user))
		}
	}
	// Names are not stored, so only a search shows that they were indexed.
	field, surname := "LastName", last.LastName
	if x.ownMapping {
		field, surname = document.KeysField, document.KeyPrefix(last.CompanyID, document.Spelling)+names.Words(surname)[0]
	}
	found, err := x.search(ctx, "/"+x.name+"/_search",
		`{"query":{"bool":{"filter":[{"ids":{"values":["%s"]}},{"match":{%q:%q}}]}}}`, last.ID, field, surname)
	if err == nil && len(found.Hits.Hits) != 1 {
		err = errors.New("a search by surname does not find its user")
	}
	return outdated, err
}
