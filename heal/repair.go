package heal

import (
	"context"
	"fmt"
	"slices"
	"time"
	"uuid"

	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/pause"
	"github.com/usersync/usersync/sinks/elastic"
)

const (
	// repairRounds lets a repair outlast a lagging processor, which can put an old copy back on its way to the newest.
	repairRounds = 4
	repairPause  = 500 * time.Millisecond
)

// ForceRemedy is what to do when healing has refused to follow the source.
const ForceRemedy = "check that USERSYNC_IDENTITY_DSN names the current primary; if that table is right, run `usersync verify --repair --allow-shrink`"

// disputes are what only the source's word speaks for. They wait until it is known how many there are.
type disputes struct {
	count int
	kinds map[Kind]int
	// users and strays hold the first maxSuspects of them.
	users  versions
	strays []elastic.Copy
}

func (d *disputes) add(user difference) {
	if d.count++; d.count <= maxSuspects {
		d.users.add(user)
	}
	countKinds(d.kinds, user)
}

// refusal returns why the source may not overrule the stream about so many of its users, or "".
func refusal(ctx context.Context, source *identity.Users, disputed int, of int64) (string, error) {
	const few, percent = 20, 1
	if disputed > few && int64(disputed)*100 > of*percent || disputed > maxSuspects {
		return fmt.Sprintf("the source and the stream disagree about %d users, against %d compared", disputed, of), nil
	}
	return source.Distrust(ctx)
}

// repair names the users to their owners, mends here those who are left, and counts
// as left what a fresh comparison still finds. A user who changes after that is the stream's again.
func (e *examination) repair(ctx context.Context, users versions, confirmed bool) error {
	request := Request{Cause: e.Cause, Users: users.ids(), Overwrite: e.Cause != Pass, Confirmed: confirmed}
	if e.Group != nil && len(users) > 0 {
		// Past an obstacle they are all mended here, which is safe whatever events are waiting.
		if _, err := e.Group.Ask(ctx, request); err != nil {
			return err
		}
	}
	blocked, deadline := false, time.Now().Add(e.Patience)
	for round := 0; len(users) > 0; round++ {
		if round > 1 {
			if err := pause.For(ctx, repairPause); err != nil {
				return err
			}
		}
		last, tried := round >= repairRounds && (!blocked || time.Now().After(deadline)), versions{}
		blocked = false
		err := e.compare(ctx, users.ids(), func(chunk []difference) error {
			request.Users = nil
			for _, d := range chunk {
				switch {
				case !users.stillHold(d) && (round > 0 || confirmed && !e.Force):
				case last || e.KeepAhead && d.findings[0].Kind == Ahead:
					countKinds(e.report.Left, d)
				default:
					request.Users = append(request.Users, d.user.ID)
				}
			}
			o, err := mender{projection: e.Projection, source: e.source}.mend(ctx, request)
			blocked = blocked || len(o.blocked) > 0
			if o.fault != nil {
				e.report.SinkFault = o.fault.Reason
			}
			if e.mended != nil {
				e.mended(len(o.mended))
			}
			disputed, named := setOf(o.disputed), setOf(request.Users)
			for _, d := range chunk {
				if disputed[d.user.ID] {
					e.disputes.add(d)
				} else if named[d.user.ID] {
					tried.add(d)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		users = tried
	}
	return nil
}

func setOf(users []uuid.UUID) map[uuid.UUID]bool {
	set := make(map[uuid.UUID]bool, len(users))
	for _, user := range users {
		set[user] = true
	}
	return set
}

// settleDisputes ends an examination of so many of the source's users. If it refuses to follow the source, the report says why.
func (e *examination) settleDisputes(ctx context.Context, users int64) (err error) {
	d := &e.disputes
	if d.count == 0 {
		return nil
	}
	if e.report.Refused, err = refusal(ctx, e.source, d.count, users); err != nil || e.report.Refused != "" {
		for kind, n := range d.kinds {
			e.report.Left[kind] += n
		}
		return err
	}
	if err := e.Projection.remove(ctx, d.strays); err != nil {
		return err
	}
	if e.Group != nil && len(d.users) > 0 {
		if _, err := e.Group.CatchUp(ctx, time.Now()); err != nil {
			return err
		}
	}
	standing := versions{}
	err = e.compare(ctx, d.users.ids(), func(chunk []difference) error {
		for _, user := range slices.DeleteFunc(chunk, func(user difference) bool { return !d.users.stillHold(user) }) {
			standing.add(user)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.repair(ctx, standing, true)
}

// strays settles documents whose id is no user's: no event can be on its way to those.
func (e *examination) strays(ctx context.Context, strays []elastic.Copy) error {
	e.note(func(r *Report) {
		for _, stray := range strays {
			switch r.found(Finding{Kind: Extra}); {
			case !e.Repair:
				r.Left[Extra]++
			case !e.Force:
				e.disputes.kinds[Extra]++
				if e.disputes.count++; e.disputes.count <= maxSuspects {
					e.disputes.strays = append(e.disputes.strays, elastic.Copy{ID: stray.ID, Routing: stray.Routing})
				}
			}
		}
	})
	if !e.Repair || !e.Force {
		return nil
	}
	return e.Projection.remove(ctx, strays)
}
