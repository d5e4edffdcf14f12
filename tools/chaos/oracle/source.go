package oracle

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// ReadSource returns the truth according to identity.users, for a run in which the topic does not tell it.
func (s Site) ReadSource(ctx context.Context) (*Truth, error) {
	t := &Truth{users: map[string]*user{}, fromSource: true}
	var (
		row          snapshot
		kind, status string
	)
	rows, _ := s.DB.Query(ctx, `select id::text, version, first_name, coalesce(middle_name, ''), last_name, phone_number, type, status,
		coalesce(company_id::text, ''), updated_at from identity.users`)
	_, err := pgx.ForEachRow(rows, []any{
		&row.UserID, &row.Version, &row.Name.FirstName, &row.Name.MiddleName, &row.Name.LastName, &row.PhoneNumber, &kind, &status, &row.CompanyID, &row.UpdatedAt,
	}, func() error {
		u := &user{document: new(row)}
		u.document.Type, u.document.Status, u.document.UpdatedAt = []byte(strconv.Quote(kind)), []byte(strconv.Quote(status)), row.UpdatedAt.UTC()
		if row.Name.FirstName != "" && mobile.MatchString(row.PhoneNumber) {
			u.card = u.document
		}
		t.users[row.UserID] = u
		return nil
	})
	return t, err
}
