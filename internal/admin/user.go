package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"uuid"

	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/topology"
)

// verdict says how far a projection has got with a user's row.
type verdict string

const (
	unseen     verdict = "unseen"      // there is no row
	pending    verdict = "pending"     // the commit has not passed the row's offset
	rejected   verdict = "dead-letter" // one of the user's records waits for a person
	cardBehind verdict = "card-behind" // the commit has passed, and a card is at an older version
	caughtUp   verdict = "caught-up"
	unknown    verdict = "unknown" // a service did not answer
)

type userReport struct {
	Processor string  `json:"processor"`
	Table     string  `json:"table"`
	Verdict   verdict `json:"verdict"`
	// Errors are why the verdict is unknown or a part is missing.
	Errors    []string                 `json:"errors"`
	Row       *topology.UserRow        `json:"row,omitempty"`
	Partition *topology.PartitionState `json:"partition,omitempty"`
	// Cards is nil for the index, and where the database does not answer.
	Cards      *[]processors.Target `json:"cards,omitempty"`
	DeadLetter string               `json:"deadLetter,omitempty"`
}

func (s *site) serveUser(w http.ResponseWriter, r *http.Request) {
	user, err := uuid.Parse(strings.TrimSpace(r.FormValue("id")))
	if err != nil {
		// What was typed may be a name or a phone, so it is not quoted.
		http.Error(w, "That is not a UserId: give one such as 5b1f0c9e-2d44-4c7a-8e21-9f6a7b3c4d50.", http.StatusBadRequest)
		return
	}
	reports := make([]userReport, len(s.groups))
	var asking sync.WaitGroup
	for i, g := range s.groups {
		asking.Go(func() { reports[i] = s.follow(r.Context(), g, user) })
	}
	asking.Wait()
	writeJSON(w, http.StatusOK, reports)
}

// follow reads the commit before the cards, so that a write which lands between the two
// cannot look like a card that was left behind.
func (s *site) follow(ctx context.Context, g *group, user uuid.UUID) userReport {
	report := userReport{Processor: g.Rules.Name, Table: g.graph.Table}
	table := take(ctx, rowTimeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, report.locate(ctx, g.Runner, user) })
	report.Errors = []string{table.Error}
	if g.Targets != nil {
		cards := take(ctx, askTimeout, func(ctx context.Context) ([]processors.Target, error) { return g.Targets(ctx, user) })
		report.Cards, report.Errors = cards.Value, append(report.Errors, cards.Error)
	}
	letter := take(ctx, askTimeout, func(ctx context.Context) (string, error) {
		letters, err := g.letters.await(ctx)
		if err != nil {
			return "", err
		}
		return letters.codeOf(user)
	})
	if letter.Value != nil {
		report.DeadLetter = *letter.Value
	} else {
		report.Errors = append(report.Errors, "dead letters: "+letter.Error)
	}
	report.Errors = slices.DeleteFunc(report.Errors, func(text string) bool { return text == "" })
	report.Verdict = report.judge()
	return report
}

// locate finds the user's row, and the group's position in its partition.
func (u *userReport) locate(ctx context.Context, runner *topology.Runner, user uuid.UUID) (err error) {
	if u.Row, err = runner.Row(ctx, user); u.Row == nil || err != nil {
		return err
	}
	cluster, err := runner.Cluster()
	if err != nil {
		return err
	}
	state, err := cluster.GroupState(ctx, runner.Group)
	if err != nil {
		return err
	}
	if int(u.Row.Partition) >= len(state.Partitions) {
		return errors.New("the source topic has fewer partitions than the table: run `usersync doctor`")
	}
	u.Partition = &state.Partitions[u.Row.Partition]
	return nil
}

func (u *userReport) judge() verdict {
	switch {
	// The committed offset is that of the next record to read.
	case u.Partition != nil && u.Partition.Committed <= u.Row.Offset:
		return pending
	case len(u.Errors) > 0:
		return unknown
	case u.DeadLetter != "":
		return rejected
	case u.Row == nil:
		return unseen
	case u.Cards != nil && slices.ContainsFunc(*u.Cards, func(c processors.Target) bool { return c.Version < u.Row.Version }):
		return cardBehind
	}
	return caughtUp
}
