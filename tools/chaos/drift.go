package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/usersync/usersync/tools/chaos/load"
)

// These faults leave a projection wrong however well the stream is processed. Only healing ends them.
const (
	loseEvents      kind = "lost events"
	changeLinks     kind = "late and changed links"
	wildVersions    kind = "wild versions"
	recreateTopic   kind = "recreated topic"
	addPartitions   kind = "added partitions"
	restoreDatabase kind = "PostgreSQL restored"
	restoreIndex    kind = "index restored"
)

var driftKinds = []kind{loseEvents, changeLinks, wildVersions, recreateTopic, addPartitions, restoreDatabase, restoreIndex}

// newDriftPlan has each of those once, in a seeded order, among as many of the other faults as are left to deal.
func newDriftPlan(seed uint64, events, faults int) plan {
	p := newPlan(2*seed+1, events, max(faults-len(driftKinds), 0)+len(takeoverTargets))
	p.seed, p.takeover, p.drift, p.length = seed, false, true, time.Duration(len(driftKinds)+2)*faultGap
	for i, k := range rand.New(rand.NewPCG(seed, 3)).Perm(len(driftKinds)) {
		p.storm = append(p.storm, fault{kind: driftKinds[k], at: time.Duration(i+1) * faultGap, hold: faultGap})
	}
	return p
}

func (t *trial) drift(ctx context.Context, f fault) error {
	t.log.Printf("begin: %v", f)
	if mischief, ok := map[kind]load.Mischief{loseEvents: load.LoseEvents, changeLinks: load.ChangeLinks, wildVersions: load.WildVersions}[f.kind]; ok {
		defer t.controls.Begin(mischief)()
		pause(ctx, f.hold)
		return nil
	}
	switch f.kind {
	case restoreDatabase:
		return t.restoreDatabase(ctx, f.hold)
	case restoreIndex:
		return t.restoreIndex(ctx, f.hold)
	}
	return t.controls.ChangeTopic(func(partitions int32) (int32, error) {
		if f.kind == addPartitions {
			changed, err := t.admin.UpdatePartitions(ctx, int(partitions+2), t.site.Topic)
			return partitions + 2, errors.Join(err, changed.Error())
		}
		// What is unread is lost. Too many lost erasures would rightly stop healing, so the replicas get a moment.
		moment, cancel := context.WithTimeout(ctx, 4*faultGap)
		defer cancel()
		if t.awaitCommits(moment, 0) != nil {
			t.log.Print("the topic is deleted with a lag")
		}
		if _, err := t.admin.DeleteTopic(ctx, t.site.Topic); err != nil {
			return 0, err
		}
		return partitions, await(ctx, patience, func() error { return t.createTopic(ctx, partitions) })
	})
}

// restoreDatabase takes the CRM back by some time, the agents' work included.
func (t *trial) restoreDatabase(ctx context.Context, age time.Duration) error {
	tables := []string{"chaos.ledger", "crm.clients", "crm.client_search_documents", "usersync.inbox", "usersync.phone_conflicts"}
	inOneTransaction := func(format string) error {
		return await(ctx, patience, func() error {
			return pgx.BeginTxFunc(ctx, t.site.DB, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
				for i, table := range tables {
					if _, err := tx.Exec(ctx, fmt.Sprintf(format, table, fmt.Sprint("chaos.backup", i))); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
	if err := inOneTransaction("drop table if exists %[2]s; create table %[2]s as table %[1]s"); err != nil {
		return err
	}
	pause(ctx, age)
	return inOneTransaction("truncate %[1]s; insert into %[1]s table %[2]s")
}

// restoreIndex puts an earlier clone of the index behind the alias.
func (t *trial) restoreIndex(ctx context.Context, age time.Duration) error {
	live, clone := t.site.AliasURL+"-v1", t.name+"-restored"
	if err := errors.Join(
		call(ctx, http.MethodPut, live+"/_block/write", ""),
		call(ctx, http.MethodPost, live+"/_clone/"+clone, `{"settings":{"index.blocks.write":null,"index.auto_expand_replicas":"0-1"}}`),
		call(ctx, http.MethodPut, live+"/_settings", `{"index.blocks.write":null}`),
	); err != nil {
		return err
	}
	pause(ctx, age)
	t.index = clone
	return call(ctx, http.MethodPost, t.Search.URL()+"/_aliases", fmt.Sprintf(
		`{"actions":[{"remove_index":{"index":"%[1]s-v1"}},{"add":{"index":%[2]q,"alias":%[1]q,"is_write_index":true}}]}`, t.name, clone))
}

func (k kind) isDrift() bool { return slices.Contains(driftKinds, k) }
