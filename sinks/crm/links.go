package crm

import (
	"context"
	"errors"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks"
)

// ErrNoLinks says that the cards do not record whose version they have, so that a new link cannot be noticed.
var ErrNoLinks = remedy.With(errors.New("the cards have no column "+host.SyncedUser+", so a newly linked card waits for the background pass"),
	"run `usersync migrate`, or add the column to the view as docs/schema.md shows")

// Link is a live card with the user whom it is linked to.
type Link struct{ Card, User uuid.UUID }

// NewLinks returns up to limit live cards that were last written for another user than their own, or for nobody. An index holds just those.
func (s *Sink) NewLinks(ctx context.Context, limit int) (links []Link, err error) {
	err = s.binding.Use(ctx, func(sql *statements) error {
		if links = nil; sql.newLinks == "" {
			s.binding.Forget() // a migration may add the column at any time
			return ErrNoLinks
		}
		var card, user pgtype.UUID
		return s.read(ctx, sql, host.Query{SQL: sql.newLinks, Args: []any{limit}, Into: []any{&card, &user}, Row: func() {
			links = append(links, Link{card.Bytes, user.Bytes})
		}})
	})
	return links, postgres.Redact(err)
}

// AcceptLinks takes the cards off that list, once each has been given all that is known of its user. It passes over those that are locked or refused.
func (s *Sink) AcceptLinks(ctx context.Context, links []Link) error {
	const mostRefused = 100 // past that, finding each one out would only load the database
	refused := 0
	return postgres.Redact(sinks.Bisect(links, func(links []Link) error {
		cards, users := make([]uuid.UUID, len(links)), make([]uuid.UUID, len(links))
		for i, link := range links {
			cards[i], users[i] = link.Card, link.User
		}
		err := s.binding.Use(ctx, func(sql *statements) error {
			return s.write(ctx, sql, host.Query{SQL: sql.acceptLinks, Args: []any{postgres.IDs(cards), postgres.IDs(users)}})
		})
		if refused > mostRefused {
			return err
		}
		return asFault(err)
	}, func(Link, *events.Fault) { refused++ }))
}

// markMissed notes on deleted and unlinked cards that they have missed an event, so that they count as new links if they come back.
func (s *Sink) markMissed(ctx context.Context, cards []uuid.UUID) error {
	if len(cards) == 0 {
		return nil
	}
	return s.binding.Use(ctx, func(sql *statements) error {
		return s.write(ctx, sql, host.Query{SQL: sql.markMissed, Args: []any{postgres.IDs(cards)}})
	})
}
