package processors

import (
	"context"
	"time"
	"uuid"

	"github.com/usersync/usersync/heal"
	"github.com/usersync/usersync/heal/rebuild"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/preview"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/topology"
)

// Search returns the projection in the index. A new index gets the given shards.
// The source may be nil for a command that only migrates or summarizes.
func Search(group topology.Group, index *elastic.Sink, source *identity.Users, shards int) Projection {
	sample := func(run *preview.Preview) { run.WithIndex(SearchRules, source) }
	return Projection{
		Rules: SearchRules, Group: group, Sink: index, Comparison: heal.Index(index),
		Migrations: []Step{{"alias " + index.Alias(elastic.Serving), func(ctx context.Context) error { return index.Migrate(ctx, shards) }}},
		Checks: [][]Step{
			{{"identity database: credentials and the users table", source.Check}},
			{{"search engine: credentials, alias, mapping version and write access", index.CheckWritable}, {"search engine: profile of the index", index.CheckProfile}},
		},
		Tasks: func(u Upkeep) []Task {
			return []Task{{Step{"removal of old indices", func(ctx context.Context) error {
				deleted, err := rebuild.Tidy(ctx, index)
				if len(deleted) > 0 {
					u.Log.Info("old indices deleted", "indices", deleted)
				}
				return err
			}}, 15 * time.Second}}
		},
		Foresee: func(ctx context.Context, run *preview.Preview) error {
			if err := source.Check(ctx); err != nil {
				run.With(SearchRules)
				return err
			}
			sample(run)
			return nil
		},
		Sample:    sample,
		Summarize: func(ctx context.Context) (Summary, error) { return summarizeIndex(ctx, index) },
		Targets: func(ctx context.Context, user uuid.UUID) ([]Target, error) {
			targets := []Target{}
			err := index.Copies(ctx, elastic.Of([]uuid.UUID{user}), func(c *elastic.Copy) error {
				company, _ := uuid.Parse(c.Routing) // any other text is not ours to show
				targets = append(targets, Target{Kind: "document", ID: "in company " + company.String(), Version: c.Version})
				return nil
			})
			return targets, err
		},
	}
}

// Indices are the aliases, and any rebuild that is under way.
type Indices struct {
	Aliases []Alias           `json:"aliases"`
	Rebuild *elastic.Progress `json:"rebuild,omitempty"`
}

// Alias is one of them, with its index.
type Alias struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Index    string `json:"index"`
	Shards   int    `json:"shards"`
	Mismatch string `json:"mismatch,omitempty"`
}

func summarizeIndex(ctx context.Context, index *elastic.Sink) (Summary, error) {
	layout, err := index.Layout(ctx)
	if err != nil {
		return Summary{}, err
	}
	found := &Indices{Aliases: []Alias{}}
	for _, i := range layout {
		a := Alias{Name: index.Alias(i.Role), Role: string(i.Role), Index: i.Name, Shards: i.Shards}
		if i.Mismatch != nil {
			a.Mismatch = i.Mismatch.Error()
		}
		found.Aliases = append(found.Aliases, a)
	}
	if _, building := layout.In(elastic.Next); building {
		progress, building, err := index.RebuildProgress(ctx)
		if err != nil {
			return Summary{}, err
		}
		if building {
			found.Rebuild = &progress
		}
	}
	return Summary{Indices: found, Problem: index.Check(ctx)}, nil
}
