package crm

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
	"uuid"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/sinks"
)

// Conflict is a card that waits for its user's phone number.
type Conflict struct {
	ClientID uuid.UUID `json:"clientId"`
	TenantID uuid.UUID `json:"tenantId"`
	UserID   uuid.UUID `json:"userId"`
	Version  int64     `json:"version"`
	// Phone is masked.
	Phone string `json:"phone"`
	// Holder is the card that has the number. It is null between the number being freed and the next sweep.
	Holder   *uuid.UUID `json:"holderClientId"`
	OpenedAt time.Time  `json:"openedAt"`
}

// Conflicts returns the oldest open conflicts of a tenant, or of all for
// uuid.Nil, up to limit, and how many there are.
func (s *Sink) Conflicts(ctx context.Context, tenant uuid.UUID, limit int) (oldest []Conflict, total int, err error) {
	err = s.binding.Use(ctx, func(sql *statements) error {
		var k Conflict
		oldest, total = []Conflict{}, 0
		return s.db.Run(ctx, host.Query{
			SQL: sql.conflicts, Args: []any{postgres.ID(tenant), limit},
			Into: []any{&total, &k.ClientID, &k.TenantID, &k.UserID, &k.Version, &k.Phone, &k.Holder, &k.OpenedAt},
			Row: func() {
				k.Phone = events.MaskPhone(k.Phone)
				oldest, k = append(oldest, k), Conflict{}
			},
		}, sql.guard)
	})
	return oldest, total, postgres.Redact(err)
}

// Sweep closes every conflict whose number has been freed, by an agent's edit
// for one, and returns how many cards got their number.
func (s *Sink) Sweep(ctx context.Context) (int, error) {
	const pageSize = 2000
	var (
		total    int
		after    uuid.UUID
		failures error
	)
	for {
		rows, _ := s.db.Pool.Query(ctx, waitingSQL, after, pageSize)
		page, err := pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
		if err != nil || len(page) == 0 {
			return total, errors.Join(failures, postgres.Redact(err))
		}
		released, err := s.settle(ctx, page)
		if err != nil && !isPassing(err) {
			failures = errors.Join(failures, postgres.Redact(err))
		}
		total, after = total+len(released), page[len(page)-1]
	}
}

// settle gives the waiting cards their numbers where it can, and then those
// that waited for the numbers thus freed. It returns the cards that got one.
func (s *Sink) settle(ctx context.Context, waiting []uuid.UUID) (map[uuid.UUID]bool, error) {
	released := map[uuid.UUID]bool{}
	for len(waiting) > 0 {
		holders, err := s.review(ctx, waiting)
		if err != nil {
			return released, err
		}
		free := slices.DeleteFunc(slices.Collect(maps.Keys(holders)), func(card uuid.UUID) bool { return holders[card] != uuid.Nil() })
		moved, err := s.release(ctx, free)
		if err != nil {
			return released, err
		}
		for _, cycle := range cycles(holders) {
			err := s.rotate(ctx, cycle)
			switch fault, refused := errors.AsType[*events.Fault](asFault(err)); {
			case err == nil:
				moved = append(moved, cycle...)
			case refused:
				s.leaveWaiting(cycle[0], fault)
			case !errors.Is(err, errCycleChanged):
				return released, err
			}
		}
		for _, card := range moved {
			released[card] = true
		}
		if waiting, err = s.involved(ctx, moved); err != nil {
			return released, err
		}
	}
	return released, nil
}

// involved returns the conflicts in which one of the cards waits or is waited for.
func (s *Sink) involved(ctx context.Context, cards []uuid.UUID) (waiting []uuid.UUID, err error) {
	if len(cards) > 0 {
		query := cardsQuery(involvedSQL, cards, &waiting)
		query.Frequent = true
		err = s.db.Run(ctx, host.Query{SQL: plannerSQL, Frequent: true}, query)
	}
	return waiting, err
}

// release runs release.sql. A card that is locked, or whose number the host refuses, waits alone.
func (s *Sink) release(ctx context.Context, cards []uuid.UUID) (moved []uuid.UUID, err error) {
	err = sinks.Bisect(cards, func(cards []uuid.UUID) error {
		var got []uuid.UUID
		err := s.binding.Use(ctx, func(sql *statements) error { return s.write(ctx, sql, cardsQuery(sql.release, cards, &got)) })
		if err == nil {
			moved = append(moved, got...)
		}
		return asFault(err)
	}, s.leaveWaiting)
	return moved, err
}

// leaveWaiting warns of a card that the next sweep will probably not do better with.
func (s *Sink) leaveWaiting(card uuid.UUID, fault *events.Fault) {
	if fault.Cause != events.CauseLocked && fault.Cause != events.CauseCardRace {
		s.Log.Warn("a card cannot take the number that it waits for", "ClientId", card, "error", fault.Reason)
	}
}

// review maps each open conflict's card to the card that holds its number, or
// to uuid.Nil. It follows the holders, who may be waiting themselves.
func (s *Sink) review(ctx context.Context, cards []uuid.UUID) (map[uuid.UUID]uuid.UUID, error) {
	holders := map[uuid.UUID]uuid.UUID{}
	asked := map[uuid.UUID]bool{uuid.Nil(): true}
	for len(cards) > 0 {
		for _, card := range cards {
			asked[card] = true
		}
		var (
			next         []uuid.UUID
			card, holder pgtype.UUID
		)
		err := s.binding.Use(ctx, func(sql *statements) error {
			return s.write(ctx, sql, host.Query{SQL: sql.review, Args: []any{postgres.IDs(cards)}, Into: []any{&card, &holder}, Row: func() {
				holders[card.Bytes] = holder.Bytes
				if !asked[holder.Bytes] {
					asked[holder.Bytes] = true
					next = append(next, holder.Bytes)
				}
			}})
		})
		if err != nil {
			return nil, err
		}
		cards = next
	}
	return holders, nil
}

// cycles finds the rings of cards in which each waits for the next one's number.
func cycles(holders map[uuid.UUID]uuid.UUID) [][]uuid.UUID {
	var found [][]uuid.UUID
	visited := map[uuid.UUID]bool{}
	for card := range holders {
		var path []uuid.UUID
		for holders[card] != uuid.Nil() && !visited[card] {
			visited[card] = true
			path = append(path, card)
			card = holders[card]
		}
		if start := slices.Index(path, card); start >= 0 {
			found = append(found, path[start:])
		}
	}
	return found
}

var errCycleChanged = errors.New("a card of the cycle has changed")

// rotate gives every card of a cycle its number in one transaction, or none of them.
func (s *Sink) rotate(ctx context.Context, cycle []uuid.UUID) error {
	var moved []uuid.UUID
	whole := func() bool { return len(moved) == len(cycle) }
	err := s.binding.Use(ctx, func(sql *statements) error {
		return s.db.RunIf(ctx, whole, sql.asGuest(host.Query{SQL: sql.park, Args: []any{postgres.IDs(cycle)}}, cardsQuery(sql.release, cycle, &moved))...)
	})
	if err == nil && !whole() {
		return errCycleChanged
	}
	return err
}
