package crm

import (
	"cmp"
	"context"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
)

// Card is what a live client card shows of its user.
type Card struct {
	ID, UserID uuid.UUID
	// Version is 0 on a card that no snapshot has reached.
	Version int64
	// Unrecorded is set if the card does not say whose version that is, and Foreign if it is not this user's.
	Unrecorded, Foreign                    bool
	FirstName, MiddleName, LastName, Phone string
	// DocumentAgrees says whether the card's search document exists and matches the card.
	DocumentAgrees bool
	// AwaitedPhone is the number of an open conflict, while another card, Holder, has it.
	AwaitedPhone string
	Holder       uuid.UUID
}

// Cards returns the live cards of the users, in every tenant.
func (s *Sink) Cards(ctx context.Context, users []uuid.UUID) ([]Card, error) {
	return s.cards(ctx, users, true)
}

// BareCards is Cards at half the cost. It does not look at their search documents, which all pass for agreeing.
func (s *Sink) BareCards(ctx context.Context, users []uuid.UUID) ([]Card, error) {
	return s.cards(ctx, users, false)
}

func (s *Sink) cards(ctx context.Context, users []uuid.UUID, documents bool) ([]Card, error) {
	var (
		cards            []Card
		c                Card
		user, id, holder pgtype.UUID
	)
	err := s.binding.Use(ctx, func(sql *statements) error {
		cards = nil
		return s.read(ctx, sql, host.Query{
			SQL: sql.cards, Args: []any{postgres.IDs(users), documents},
			Into: []any{&user, &id, &c.Version, &c.Unrecorded, &c.Foreign, &c.FirstName, &c.MiddleName, &c.LastName, &c.Phone, &c.DocumentAgrees, &c.AwaitedPhone, &holder},
			Row: func() {
				c.ID, c.UserID, c.Holder = id.Bytes, user.Bytes, holder.Bytes
				cards = append(cards, c)
			},
		})
	})
	return cards, postgres.Redact(err)
}

// CardsOfOthers counts the live cards whose user is above after, up to last, and
// none of the known ones. uuid.Nil leaves an end open.
func (s *Sink) CardsOfOthers(ctx context.Context, after, last uuid.UUID, known []uuid.UUID) (n int, err error) {
	err = s.binding.Use(ctx, func(sql *statements) error {
		return s.read(ctx, sql, host.Query{
			SQL: sql.strangers, Args: []any{after.String(), cmp.Or(last, uuid.Max()).String(), postgres.IDs(known)}, Into: []any{&n},
		})
	})
	return n, postgres.Redact(err)
}

// Unwritable returns what keeps a snapshot off the cards, or nil.
func Unwritable(u *events.User) *events.Fault {
	switch {
	case u.FirstName == "":
		return &events.Fault{Cause: events.CauseEmptyFirstName, Reason: "Name.FirstName is empty"}
	case u.Phone == "":
		return &events.Fault{Cause: events.CauseInvalidPhone, Reason: "PhoneNumber is missing or cannot be converted to E.164"}
	}
	return nil
}
