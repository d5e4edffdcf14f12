package rebuild

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks/elastic"
)

// swap makes the index in a role the serving one, in one step, provided that it is still the one that was validated.
func (j Job) swap(ctx context.Context, from elastic.Role, validated func(elastic.Entry) bool, result *Result) error {
	catalog, err := j.Index.Catalog(ctx)
	if err != nil {
		return err
	}
	incoming, _ := catalog.In(from)
	if !validated(incoming) {
		return errReplaced(result.Index)
	}
	incoming.State.Phase, incoming.State.Done = elastic.Built, incoming.State.Total
	moves := []elastic.Move{{Index: incoming, From: from, To: new(elastic.Serving)}}
	if outgoing, serving := catalog.In(elastic.Serving); serving {
		if older, kept := catalog.In(elastic.Previous); kept && from != elastic.Previous {
			moves = append(moves, retirement(older, elastic.Previous))
		}
		move := retirement(outgoing, elastic.Serving)
		if j.Window > 0 {
			result.Previous, result.KeepUntil = outgoing.Name, time.Now().Add(j.Window).UTC()
			move.To, move.Index.State.Phase, move.Index.State.KeepUntil = new(elastic.Previous), elastic.Built, &result.KeepUntil
		}
		moves = append(moves, move)
	}
	// The notes come first, so that after a crash Tidy knows when to remove each index.
	for _, move := range moves {
		if err := j.Index.Note(ctx, move.Index, move.Index.State); err != nil {
			return err
		}
	}

	// The aliases tell the outcome, whatever the answer was, or if it was lost.
	refusal := j.Index.Reassign(ctx, moves...)
	layout, err := j.Index.Layout(ctx)
	if err != nil {
		return remedy.With(fmt.Errorf("cannot tell whether the alias has moved to %s: %w", incoming.Name, err), "see `usersync status`")
	}
	if now, _ := layout.In(elastic.Serving); now.Name != incoming.Name {
		return errors.Join(fmt.Errorf("the alias did not move to %s and is on %q", incoming.Name, now.Name), refusal)
	}
	return nil
}

// sweep deletes every generation without an alias. Once a validated index serves, such a one
// is only a store of personal data that no erasure reaches.
func (j Job) sweep(ctx context.Context, result *Result) (err error) {
	if result.Deleted, err = deleteOrphans(ctx, j.Index, func(elastic.Entry) bool { return true }); err != nil {
		return remedy.With(fmt.Errorf("%s now serves, but an old index is still there: %w", result.Index, err), "the next rebuild removes it")
	}
	return nil
}
