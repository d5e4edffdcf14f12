package admin

import (
	"context"
	"errors"
	"slices"
	"time"
	"unique"
	"uuid"

	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/topology"
)

// The types here copy their sources field by field, to leave out even the masked names and phones.

// listed is how many dead letters the page lists; `dlq list` has them all.
const listed = 5

// mostUsers is for how many users with a dead letter the page remembers that.
const mostUsers = 100_000

type deadLetters struct {
	Total  int          `json:"total"`
	Newest []deadLetter `json:"newest"`
	// codes holds the error code of each user's newest letter.
	codes map[uuid.UUID]unique.Handle[string]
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
	found := deadLetters{Total: letters.Len(), Newest: []deadLetter{}, codes: map[uuid.UUID]unique.Handle[string]{}}
	err = letters.Each(ctx, c.Decoder, func(l topology.DeadLetter) error {
		if _, known := found.codes[l.UserID]; known || len(found.codes) < mostUsers {
			found.codes[l.UserID] = unique.Make(l.Code)
		}
		found.Newest = slices.Insert(found.Newest[:min(len(found.Newest), listed-1)], 0, deadLetter{l.Code, l.Source, l.UserID, l.Time})
		return nil
	})
	return found, err
}

// codeOf returns the error code of the user's newest letter, or "" if there is none.
func (d *deadLetters) codeOf(user uuid.UUID) (string, error) {
	if code, ok := d.codes[user]; ok && user != uuid.Nil() {
		return code.Value(), nil
	}
	if len(d.codes) == mostUsers {
		return "", errors.New("there are too many to keep in memory; run `usersync dlq list --user`")
	}
	return "", nil
}
