package rig

import (
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Card is a client card with its search document. Nulls are empty.
type Card struct {
	ID, Tenant, UserID  string
	First, Middle, Last string
	Phone, Comment      string
	Version             int64
	UpdatedAt           time.Time
	FullName, Digits    string
}

// Exec runs SQL that must succeed.
func (r *Rig) Exec(sql string, args ...any) {
	r.T.Helper()
	_, err := r.DB.Exec(r.T.Context(), sql, args...)
	require.NoError(r.T, err)
}

// Count runs a query that returns one number.
func (r *Rig) Count(sql string, args ...any) (n int) {
	r.T.Helper()
	require.NoError(r.T, r.DB.QueryRow(r.T.Context(), sql, args...).Scan(&n))
	return n
}

// AddCard adds a card that no snapshot has reached, linked to a user unless userID is empty, and returns its id.
func (r *Rig) AddCard(tenant, userID, phone string) string {
	r.T.Helper()
	id := NewID()
	r.Exec(`insert into crm.clients (id, tenant_id, investor_user_id, first_name, last_name, phone_number, comment)
		values ($1, $2, $3, 'Имя', 'Фамилия', $4, 'note')`, id, tenant, orNull(userID), phone)
	return id
}

// Cards returns the cards that an SQL condition on c selects.
func (r *Rig) Cards(where string, args ...any) []Card {
	r.T.Helper()
	rows, _ := r.DB.Query(r.T.Context(), `
		select c.id::text, c.tenant_id::text, coalesce(c.investor_user_id::text, ''), c.first_name, coalesce(c.middle_name, ''), c.last_name,
		       c.phone_number, coalesce(c.comment, ''), coalesce(c.identity_user_version, 0), c.updated_at,
		       coalesce(d.full_name, ''), coalesce(d.phone_digits, '')
		from crm.clients c left join crm.client_search_documents d on d.client_id = c.id
		where `+where+` order by c.id`, args...)
	cards, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Card])
	require.NoError(r.T, err)
	return cards
}

// Card returns one card.
func (r *Rig) Card(id string) Card {
	r.T.Helper()
	cards := r.Cards("c.id = $1", id)
	require.Len(r.T, cards, 1)
	return cards[0]
}

// Showing returns the card as it should be once it shows the snapshot.
func (c Card) Showing(u User) Card {
	c.First, c.Middle, c.Last, c.Phone, c.Version = u.First, u.Middle, u.Last, u.Phone, u.Version
	c.FullName, c.Digits = strings.Join(strings.Fields(u.Last+" "+u.First+" "+u.Middle), " "), strings.TrimPrefix(u.Phone, "+")
	return c
}

// RequireCard requires that a card and its search document show the snapshot.
func (r *Rig) RequireCard(id string, u User) {
	r.T.Helper()
	card := r.Card(id)
	require.Equal(r.T, card.Showing(u), card)
}
