package rebuild

import (
	"context"
	"slices"
	"time"

	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks/elastic"
)

const (
	// settle lets the batches that were planned for an index land before it is
	// deleted. One that comes later still leaves an empty index, which Tidy removes.
	settle = 2 * time.Second
	// forsaken is the age of a heartbeat at which replicas stop feeding a killed rebuild's index. It dwarfs any clock skew.
	forsaken = time.Hour
)

// Tidy removes a previous index whose window has ended, the index of a rebuild
// that died long ago, and debris. It returns their names. Every replica may call it at once.
func Tidy(ctx context.Context, index *elastic.Sink) ([]string, error) {
	catalog, err := index.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	// While the alias is missing, every index is one that an operator may want it on.
	if _, serving := catalog.In(elastic.Serving); !serving {
		return nil, nil
	}
	if previous, _ := catalog.In(elastic.Previous); previous.State.KeepUntil != nil && time.Now().After(*previous.State.KeepUntil) {
		if err := retire(ctx, index, previous, elastic.Previous); err != nil {
			return nil, err
		}
	}
	if next, _ := catalog.In(elastic.Next); next.State.Owner != "" && time.Since(next.State.Heartbeat) > forsaken {
		if err := retire(ctx, index, next, elastic.Next); err != nil {
			return nil, err
		}
	}
	return deleteOrphans(ctx, index, isDebris)
}

// retire takes an index out of its role, after marking it so that Tidy finishes the job if this process does not.
func retire(ctx context.Context, index *elastic.Sink, entry elastic.Entry, role elastic.Role) error {
	move := retirement(entry, role)
	if err := index.Note(ctx, entry, move.Index.State); err != nil {
		return err
	}
	return index.Reassign(ctx, move)
}

func retirement(entry elastic.Entry, role elastic.Role) elastic.Move {
	entry.State.Phase = elastic.Retired
	return elastic.Move{Index: entry, From: role}
}

func isDebris(e elastic.Entry) bool { return e.State.Phase == elastic.Retired || e.Unmapped }

// deleteOrphans deletes the unwanted generations that have no alias, before and after a pause.
func deleteOrphans(ctx context.Context, index *elastic.Sink, unwanted func(elastic.Entry) bool) ([]string, error) {
	orphans := func() (names []string, err error) {
		catalog, err := index.Catalog(ctx)
		for _, e := range catalog.Entries {
			if len(e.Aliases) == 0 && unwanted(e) {
				names = append(names, e.Name)
			}
		}
		return names, err
	}
	deleted := []string{}
	before, err := orphans()
	if err != nil || len(before) == 0 {
		return deleted, err
	}
	if err := pause.For(ctx, settle); err != nil {
		return deleted, err
	}
	after, err := orphans()
	for _, name := range after {
		if slices.Contains(before, name) {
			if err := index.DeleteIndex(ctx, name); err != nil {
				return deleted, err
			}
			deleted = append(deleted, name)
		}
	}
	return deleted, err
}
