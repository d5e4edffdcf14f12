package oracle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// indexCopy is a document on one shard.
type indexCopy struct {
	ID      string `json:"_id"`
	Routing string `json:"_routing"`
	Version int64  `json:"_version"`
	Source  stored `json:"_source"`
}

type stored struct {
	UserID, CompanyID, Type, Status string
	IsActive                        bool
	Version                         int64
	UpdatedAt                       time.Time
	// These must be absent.
	FirstName, MiddleName, LastName, PhoneDigits, EmailPrefix string
}

type page struct {
	ScrollID string               `json:"_scroll_id"`
	TimedOut bool                 `json:"timed_out"`
	Shards   struct{ Failed int } `json:"_shards"`
	Hits     struct{ Hits []indexCopy }
}

func (s Site) checkIndex(ctx context.Context, truth *Truth, v *Verdict) error {
	if _, err := post(ctx, s.AliasURL+"/_refresh", ""); err != nil {
		return err
	}
	// A search without routing visits every shard, and so meets every copy.
	var copies []indexCopy
	found, err := post(ctx, s.AliasURL+"/_search?scroll=1m", `{"size":5000,"version":true,"sort":["_doc"]}`)
	for err == nil && len(found.Hits.Hits) > 0 {
		copies = append(copies, found.Hits.Hits...)
		found, err = post(ctx, strings.TrimSuffix(s.AliasURL, path.Base(s.AliasURL))+"_search/scroll", fmt.Sprintf(`{"scroll":"1m","scroll_id":%q}`, found.ScrollID))
	}
	if err != nil {
		return err
	}
	// A query may have 1,024 clauses, and each user takes two.
	for chunk := range slices.Chunk(v.compareCopies(truth, copies), 400) {
		if err := s.checkSurnames(ctx, chunk, v); err != nil {
			return err
		}
	}
	return nil
}

// compareCopies returns the snapshots whose documents are right in all that is stored.
func (v *Verdict) compareCopies(truth *Truth, copies []indexCopy) (right []*snapshot) {
	v.Checked.Documents = len(copies)
	atHome := map[string]bool{}
	for _, c := range copies {
		s := truth.users[c.ID].indexed()
		switch {
		case s == nil:
			v.add(LeftoverDocument, c.ID, "a copy at version %d is under company %s", c.Version, c.Routing)
			continue
		case c.Routing != s.CompanyID || atHome[c.ID]:
			v.add(MisplacedDocument, c.ID, "a copy at version %d is under company %s; version %d belongs under %s", c.Version, c.Routing, s.Version, s.CompanyID)
			continue
		}
		atHome[c.ID] = true
		status := strings.Trim(string(s.Status), `"`)
		want := stored{
			UserID: s.UserID, CompanyID: s.CompanyID, Type: strings.Trim(string(s.Type), `"`), Status: status,
			IsActive: status == "Active" || status == "Invited", Version: s.Version, UpdatedAt: s.UpdatedAt,
		}
		switch {
		case c.Version < s.Version:
			v.add(LostUpdate, c.ID, "the document is at version %d, not %d", c.Version, s.Version)
		case c.Version > s.Version || c.Source != want:
			v.add(WrongDocument, c.ID, "the document is %+v at version %d, not %+v", c.Source, c.Version, want)
		default:
			right = append(right, s)
		}
	}
	for id, u := range truth.users {
		if s := u.indexed(); s != nil && !atHome[id] {
			v.add(LostUpdate, id, "there is no document under company %s, where version %d belongs", s.CompanyID, s.Version)
		}
	}
	return right
}

// checkSurnames asks for each user by id and surname together, since a name is indexed and not stored.
func (s Site) checkSurnames(ctx context.Context, users []*snapshot, v *Verdict) error {
	clauses := make([]string, len(users))
	for i, u := range users {
		clauses[i] = fmt.Sprintf(`{"bool":{"filter":[{"term":{"UserId":%q}},{"match":{"LastName":%q}}]}}`, u.UserID, u.Name.LastName)
	}
	found, err := post(ctx, s.AliasURL+"/_search",
		fmt.Sprintf(`{"size":%d,"_source":false,"query":{"bool":{"should":[%s]}}}`, 3*len(users), strings.Join(clauses, ",")))
	if err != nil {
		return err
	}
	for _, u := range users {
		if !slices.ContainsFunc(found.Hits.Hits, func(c indexCopy) bool { return c.ID == u.UserID }) {
			v.add(WrongDocument, u.UserID, "the surname %s does not find the document", u.Name.LastName)
		}
	}
	return nil
}

func post(ctx context.Context, url, body string) (found page, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return found, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return found, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(answer, &found)
	}
	if err == nil && (response.StatusCode != http.StatusOK || found.TimedOut || found.Shards.Failed > 0) {
		err = fmt.Errorf("%s: %s: %.500s", url, response.Status, answer)
	}
	return found, err
}
