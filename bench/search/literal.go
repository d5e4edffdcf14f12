package main

import (
	"bytes"
	"context"
	_ "embed" // for the mapping
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"uuid"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/searchtest"
)

// literalMapping has the specification's analyzers as it words them. With no
// ICU plugin, the client transliterates instead.
//
//go:embed literal.json
var literalMapping string

// appendLiteral relies on %q being JSON for the plain text of made-up people.
func appendLiteral(dst []byte, u *events.User, indexedAt time.Time) []byte {
	local, _, _ := strings.Cut(u.Email, "@")
	return fmt.Appendf(dst, `{"UserId":"%s","CompanyId":"%s","FirstName":%q,"MiddleName":%q,"LastName":%q,"NameTranslit":%q,`+
		`"PhoneDigits":%q,"EmailPrefix":%q,"Type":%q,"Status":%q,"IsActive":%t,"SchemaVersion":1,"UpdatedAt":%q,"IndexedAt":%q}`,
		u.ID, u.CompanyID, u.FirstName, u.MiddleName, u.LastName, inLatin(u.FirstName+" "+u.MiddleName+" "+u.LastName),
		u.Phone[1:], local, u.Type, u.Status, u.IsActive(), u.UpdatedAt.Format(time.RFC3339), indexedAt.Format(time.RFC3339))
}

// literal is the specification's multi_match behind the same HTTP API, with the
// same lookup in the source. It serves the benchmark's one company.
type literal struct {
	index   searchtest.Index
	pool    *pgxpool.Pool
	company uuid.UUID
}

func (l literal) Search(ctx context.Context, _ search.Scope, req search.Request) (search.Page, error) {
	match := `{"match_all":{}}`
	if strings.TrimSpace(req.Term) != "" {
		term, err := json.Marshal(req.Term)
		if err != nil {
			return search.Page{}, err
		}
		match = fmt.Sprintf(`{"multi_match":{"query":%s,"fuzziness":"AUTO","fields":["FullNameSearch","NameTranslit","PhoneDigits","EmailPrefix"]}}`, term)
	}
	body := fmt.Appendf(nil, `{"size":%d,"_source":false,"track_total_hits":false,"query":{"bool":{"must":%s,`+
		`"filter":[{"term":{"CompanyId":"%s"}},{"term":{"IsActive":true}}]}}}`, search.DefaultLimit, match, l.company)
	answer, err := searchtest.Call[struct {
		Hits struct {
			Hits []struct {
				ID    string  `json:"_id"`
				Score float32 `json:"_score"`
			}
		}
	}](ctx, l.index.Transport, esapi.SearchRequest{Index: []string{l.index.Name}, Routing: []string{l.company.String()}, Body: bytes.NewReader(body)})
	page := search.Page{Items: []search.Item{}}
	if err != nil || len(answer.Hits.Hits) == 0 {
		return page, err
	}
	var ids []string
	for _, hit := range answer.Hits.Hits {
		ids = append(ids, hit.ID)
	}
	rows, _ := l.pool.Query(ctx, `SELECT id, first_name, middle_name, last_name, phone_number, email, type, status
		FROM identity.users WHERE id = ANY ($1::uuid[]) AND company_id = $2::uuid`, ids, l.company.String())
	byID := map[string]search.Item{}
	var item search.Item
	var phone, email string
	_, err = pgx.ForEachRow(rows, []any{&item.UserID, &item.FirstName, &item.MiddleName, &item.LastName, &phone, &email, &item.Type, &item.Status}, func() error {
		item.PhoneNumber, item.Email = new(events.MaskPhone(phone)), new(events.MaskEmail(email))
		byID[item.UserID.String()] = item
		return nil
	})
	for _, hit := range answer.Hits.Hits {
		item := byID[hit.ID]
		item.Score = hit.Score
		page.Items = append(page.Items, item)
	}
	return page, err
}
