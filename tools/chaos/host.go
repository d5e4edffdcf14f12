package main

import (
	"context"
	_ "embed" // for the SQL
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/usersync/usersync/tools/chaos/oracle"
)

// These faults hold up some users, or one replica's files. The rest must go on, and in the end all must be right.
const (
	refuseSome   kind = "trigger refuses some"
	refuseAll    kind = "trigger refuses all"
	slowTrigger  kind = "slow trigger"
	heldLocks    kind = "held locks"
	damagedFiles kind = "damaged files"
)

var hostKinds = []kind{refuseSome, refuseAll, slowTrigger, heldLocks, damagedFiles}

//go:embed host.sql
var hostSQL string

// newHostPlan has each of those once, in a seeded order and overlapping, among as many of the other faults as are left to deal.
func newHostPlan(seed uint64, events, faults int) plan {
	p := newPlan(2*seed+1, events, max(faults-len(hostKinds), 0)+len(takeoverTargets))
	p.seed, p.takeover, p.host, p.length = seed, false, true, time.Duration(len(hostKinds)+4)*faultGap
	random := rand.New(rand.NewPCG(seed, 4))
	for i, k := range random.Perm(len(hostKinds)) {
		p.storm = append(p.storm, fault{kind: hostKinds[k], at: time.Duration(i+2) * faultGap, hold: 2 * faultGap, seat: random.IntN(replicas)})
	}
	return p
}

// strain causes a fault in the CRM, and undoes it. A restart of the database may end held locks early.
func (t *trial) strain(ctx context.Context, f fault) error {
	t.log.Printf("begin: %v", f)
	if f.kind == heldLocks {
		return await(ctx, patience, func() error {
			return pgx.BeginFunc(ctx, t.site.DB, func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, `select from crm.clients where random() < 0.02 for update skip locked;
					select from crm.client_search_documents where random() < 0.002 for update skip locked`)
				pause(ctx, f.hold)
				return err
			})
		})
	}
	set := func(on bool) error {
		return await(ctx, patience, func() error {
			_, err := t.site.DB.Exec(ctx, "update chaos.host set is_on = $2 where fault = $1", string(f.kind), on)
			return err
		})
	}
	if err := set(true); err != nil {
		return err
	}
	pause(ctx, f.hold)
	return set(false)
}

// damage flips a bit in half of a stopped replica's files.
func (r *replica) damage() error {
	random := rand.New(rand.NewPCG(r.trial.plan.seed, 5))
	return filepath.WalkDir(r.stateDir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || random.IntN(2) == 0 {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil || len(data) == 0 {
			return err
		}
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		return os.WriteFile(path, data, 0o600)
	})
}

// checkRefusalsClosed asks the product itself, since the list is what an operator would work from.
func (t *trial) checkRefusalsClosed() error {
	output, err := t.command(0, "dlq", "list", "--json", "--processor", "crm", "--code", oracle.RefusedCode).Output()
	var open []json.RawMessage
	if err == nil {
		err = json.Unmarshal(output, &open)
	}
	if len(open) > 0 {
		return fmt.Errorf("%d letters are still listed after their cause has gone, such as %s", len(open), open[0])
	}
	return err
}

func (k kind) strainsDatabase() bool { return k != damagedFiles && slices.Contains(hostKinds, k) }
