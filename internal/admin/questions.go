package admin

import (
	"context"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/topology"
)

// The types here copy their sources field by field, to leave out even the masked names and phones.

// listed is how many dead letters or conflicts the page lists; the commands list them all.
const listed = 5

type deadLetters struct {
	Total  int          `json:"total"`
	Newest []deadLetter `json:"newest"`
	// codes holds the error code of each user's newest letter.
	codes map[uuid.UUID]string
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
	letters, err := cluster.DeadLetters(ctx, runner.Group, c.Rules)
	found := deadLetters{Total: len(letters), Newest: []deadLetter{}, codes: map[uuid.UUID]string{}}
	for _, l := range letters {
		if l.UserID != uuid.Nil() {
			found.codes[l.UserID] = l.Code
		}
	}
	for _, l := range slices.Backward(letters[max(0, len(letters)-listed):]) {
		found.Newest = append(found.Newest, deadLetter{l.Code, l.Source, l.UserID, l.Time})
	}
	return found, err
}

type conflicts struct {
	Total  int        `json:"total"`
	Oldest []conflict `json:"oldest"`
}

type conflict struct {
	ClientID uuid.UUID `json:"clientId"`
	UserID   uuid.UUID `json:"userId"`
	OpenedAt time.Time `json:"openedAt"`
}

func (c *Config) askConflicts(ctx context.Context) (conflicts, error) {
	oldest, total, err := c.Cards.Conflicts(ctx, uuid.Nil(), listed)
	found := conflicts{Total: total, Oldest: []conflict{}}
	for _, k := range oldest {
		found.Oldest = append(found.Oldest, conflict{k.ClientID, k.UserID, k.OpenedAt})
	}
	return found, err
}

type indices struct {
	Aliases []alias           `json:"aliases"`
	Rebuild *elastic.Progress `json:"rebuild,omitempty"`
}

type alias struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Index    string `json:"index"`
	Shards   int    `json:"shards"`
	Mismatch string `json:"mismatch,omitempty"`
}

func (c *Config) askIndices(ctx context.Context) (indices, error) {
	layout, err := c.Index.Layout(ctx)
	found := indices{Aliases: []alias{}}
	for _, index := range layout {
		a := alias{Name: c.Index.Alias(index.Role), Role: string(index.Role), Index: index.Name, Shards: index.Shards}
		if index.Mismatch != nil {
			a.Mismatch = index.Mismatch.Error()
		}
		found.Aliases = append(found.Aliases, a)
	}
	if _, building := layout.In(elastic.Next); !building {
		return found, err
	}
	progress, building, err := c.Index.RebuildProgress(ctx)
	if building {
		found.Rebuild = &progress
	}
	return found, err
}
