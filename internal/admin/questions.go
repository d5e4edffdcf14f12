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

// listed is how many dead letters the page lists; `dlq list` has them all.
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
	letters, err := cluster.DeadLetters(ctx, runner.Group, c.Decoder)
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
