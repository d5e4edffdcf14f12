package admin

import (
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/topology"
)

// The types here copy their sources field by field, to leave out even the masked names and phones.

// listed is how many dead letters of each cause the page lists; `dlq list` has them all.
const listed = 3

type deadLetters struct {
	Total int `json:"total"`
	// Causes are the commonest first.
	Causes []*cause     `json:"causes"`
	Newest []deadLetter `json:"newest"`
}

type cause struct {
	Code  string `json:"code"`
	Count int    `json:"count"`
	// Reason is that of its newest letter.
	Reason string `json:"reason"`
	newest []deadLetter
}

type deadLetter struct {
	Code   string       `json:"code"`
	Source sinks.Origin `json:"source"`
	UserID uuid.UUID    `json:"userId,omitzero"`
	Time   time.Time    `json:"time"`
}

func (c *Config) askDeadLetters(ctx context.Context, runner *topology.Runner) (deadLetters, error) {
	cluster, err := runner.Cluster()
	if err != nil {
		return deadLetters{}, err
	}
	letters, err := cluster.DeadLetters(ctx, runner.Group)
	if err != nil {
		return deadLetters{}, err
	}
	found, byCode := deadLetters{Total: letters.Len(), Causes: []*cause{}, Newest: []deadLetter{}}, map[string]*cause{}
	err = letters.Each(ctx, c.Explainer.Decoder, func(l topology.DeadLetter) error {
		if byCode[l.Code] == nil {
			byCode[l.Code] = &cause{Code: l.Code}
			found.Causes = append(found.Causes, byCode[l.Code])
		}
		of := byCode[l.Code]
		of.Count, of.Reason = of.Count+1, l.Message
		of.newest = slices.Insert(of.newest[:min(len(of.newest), listed-1)], 0, deadLetter{l.Code, l.Source, l.UserID, l.Time})
		return nil
	})
	slices.SortStableFunc(found.Causes, func(a, b *cause) int { return b.Count - a.Count })
	for _, of := range found.Causes {
		found.Newest = append(found.Newest, of.newest...)
	}
	return found, err
}
