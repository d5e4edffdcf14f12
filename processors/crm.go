package processors

import (
	"context"
	"errors"
	"time"
	"uuid"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/internal/preview"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/topology"
)

// CRM returns the projection on the client cards.
func CRM(group topology.Group, cards *crm.Sink) Projection {
	return Projection{
		Rules: CRMRules, Group: group, Sink: cards, Comparison: heal.Cards(cards),
		Reference:  []Step{{cards.Tables(), cards.CreateReferenceTables}},
		Migrations: []Step{{"the cards' two columns and their indexes, and schema usersync", cards.Migrate}},
		Checks: [][]Step{{
			{"CRM database: credentials, schema, row-level security and privileges", cards.Check},
			{"CRM database: new links can be noticed", cards.CheckLinks},
			{"CRM database: phones in E.164", cards.CheckPhones},
		}},
		Tasks: func(u Upkeep) []Task { return cardTasks(cards, u) },
		Foresee: func(ctx context.Context, run *preview.Preview) error {
			forecast, err := cards.NewForecast(ctx)
			if err != nil {
				run.With(CRMRules)
				return err
			}
			run.WithCards(CRMRules, forecast)
			return errors.Join(forecast.Unfilled...)
		},
		Sample:    func(run *preview.Preview) { run.With(CRMRules) },
		Summarize: func(ctx context.Context) (Summary, error) { return summarizeCards(ctx, cards) },
		Targets:   func(ctx context.Context, user uuid.UUID) ([]Target, error) { return targetCards(ctx, cards, user) },
	}
}

func targetCards(ctx context.Context, cards *crm.Sink, user uuid.UUID) ([]Target, error) {
	found, err := cards.Cards(ctx, []uuid.UUID{user})
	targets := make([]Target, len(found))
	for i, c := range found {
		targets[i] = Target{Kind: "card", ID: c.ID.String(), Version: c.Version, Masked: Mask(c.FirstName, c.LastName, c.Phone)}
		if c.AwaitedPhone != "" {
			targets[i].Conflict, targets[i].Holder = true, c.Holder.String()
		}
	}
	return targets, err
}

func cardTasks(cards *crm.Sink, u Upkeep) []Task {
	open := promauto.With(u.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "usersync_open_phone_conflicts", Help: "Cards that wait for a phone number, in the whole database.",
	})
	return []Task{
		{Step{"conflict sweep", func(ctx context.Context) error {
			closed, sweepErr := cards.Sweep(ctx)
			if closed > 0 {
				u.Log.Info("phone conflicts closed", "count", closed)
			}
			_, total, err := cards.Conflicts(ctx, uuid.Nil(), 1)
			if err == nil {
				open.Set(float64(total))
			}
			return errors.Join(sweepErr, err)
		}}, u.SweepInterval},
		{Step{"inbox pruning", func(ctx context.Context) error {
			_, err := cards.PruneInbox(ctx, u.InboxRetention)
			return err
		}}, min(10*time.Minute, u.InboxRetention)},
	}
}

// Conflicts are how many cards wait for a phone number, and the first few.
type Conflicts struct {
	Total  int        `json:"total"`
	Oldest []Conflict `json:"oldest"`
}

// Conflict is one of them.
type Conflict struct {
	ClientID uuid.UUID  `json:"clientId"`
	UserID   uuid.UUID  `json:"userId"`
	Holder   *uuid.UUID `json:"holderClientId"`
	OpenedAt time.Time  `json:"openedAt"`
}

func summarizeCards(ctx context.Context, cards *crm.Sink) (Summary, error) {
	const listed = 5
	oldest, total, err := cards.Conflicts(ctx, uuid.Nil(), listed)
	found := &Conflicts{Total: total, Oldest: []Conflict{}}
	for _, k := range oldest {
		found.Oldest = append(found.Oldest, Conflict{k.ClientID, k.UserID, k.Holder, k.OpenedAt})
	}
	return Summary{Conflicts: found}, err
}
