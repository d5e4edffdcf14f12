package crm

import (
	"context"
	"uuid"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/postgres"
)

// Forecast works out what snapshots would do to the cards. It writes nothing and needs nothing that Migrate adds.
type Forecast struct {
	// Unfilled are the columns for whose sake the writes would fail or mislead.
	Unfilled []error

	sink  *Sink
	sql   *statements
	cards CardForecast
	// takers has the first card to want each number, and holders the card that has the number which a taker wants.
	takers  map[tenantPhone]uuid.UUID
	holders map[uuid.UUID]uuid.UUID
}

type tenantPhone struct {
	tenant uuid.UUID
	phone  string
}

// CardForecast counts cards.
type CardForecast struct {
	// Written cards get a newer version, and Changed are those of them whose name or phone differs.
	Written int `json:"written"`
	Changed int `json:"changed"`
	// Conflicts are the cards that would be left waiting for their number.
	Conflicts int `json:"conflicts"`
}

// NewForecast returns a forecast of no snapshots.
func (s *Sink) NewForecast(ctx context.Context) (*Forecast, error) {
	d, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	sql, err := s.bind(ctx, d)
	if err != nil {
		return nil, err
	}
	return &Forecast{Unfilled: d.unfilled(), sink: s, sql: sql, takers: map[tenantPhone]uuid.UUID{}, holders: map[uuid.UUID]uuid.UUID{}}, nil
}

// Add takes the newest snapshots of users who have not been added before.
func (f *Forecast) Add(ctx context.Context, users []events.User) error {
	var (
		number               int
		card, tenant, holder pgtype.UUID
		newName, newPhone    bool
	)
	// Before the migration there may be no index to loop over, so the planner is left alone.
	err := f.sink.db.Run(ctx, host.Query{
		SQL: f.sql.foresee, Args: snapshotColumns(len(users), func(i int) *events.User { return &users[i] }),
		Into: []any{&number, &card, &tenant, &newName, &newPhone, &holder},
		Row: func() {
			if f.cards.Written++; newName || newPhone {
				f.cards.Changed++
			}
			wanted := tenantPhone{tenant.Bytes, users[number-1].Phone}
			if _, taken := f.takers[wanted]; newPhone && taken {
				f.cards.Conflicts++
			} else if newPhone {
				f.takers[wanted], f.holders[card.Bytes] = card.Bytes, holder.Bytes
			}
		},
	}, f.sql.guard)
	return postgres.Redact(err)
}

// Cards returns the outcome once all the snapshots are in. A card gets its
// number if that is free, or held by a card that gets another, if need be in a ring.
func (f *Forecast) Cards() CardForecast {
	cards, stuck := f.cards, make(map[uuid.UUID]bool, len(f.holders))
	for start := range f.holders {
		var path []uuid.UUID
		card, waits := start, false
		for card != uuid.Nil() {
			holder, moves := f.holders[card]
			if known, visited := stuck[card]; visited || !moves {
				waits = known || !moves
				break
			}
			stuck[card], path, card = false, append(path, card), holder
		}
		for _, card := range path {
			if stuck[card] = waits; waits {
				cards.Conflicts++
			}
		}
	}
	return cards
}

// LoosePhones reads every card.
func (f *Forecast) LoosePhones(ctx context.Context) (l LoosePhones, err error) {
	err = f.sink.db.Run(ctx, host.Query{SQL: f.sql.loosePhones, Into: []any{&l.Count, &l.Example}}, f.sql.guard)
	return l, postgres.Redact(err)
}
