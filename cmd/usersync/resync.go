package main

import (
	"context"
	"time"
	"uuid"

	"github.com/usersync/usersync/heal"
)

type resyncCmd struct {
	Users []uuid.UUID   `arg:"" name:"user" help:"UserIds."`
	Wait  time.Duration `env:"USERSYNC_VERIFY_WAIT" default:"90s" help:"Longest wait for a processor to catch up, and for a blocked repair."`
	shrinking
	output
	logSettings
	projectionSettings
	identitySettings
}

func (*resyncCmd) Help() string {
	return `It makes the users' cards and documents equal to the source, through the running replicas if there are any.
That undoes an agent's edit of their name or phone. It exits 1 if something is left wrong.

Examples:

	usersync resync 7a3e5c10-91b4-4f6d-8c2a-0d5e6f708192`
}

func (c *resyncCmd) Run(ctx context.Context, p *problems) error {
	flagNotNegative(p, "wait", c.Wait)
	source := c.users(ctx, p, &c.eventSettings)
	checks := c.checks(ctx, p, c.logger(p), source, heal.Check{Repair: true, Force: c.AllowShrink, Patience: c.Wait}, 0)
	if err := p.err(); err != nil {
		return err
	}
	reports, err := heal.Resync(ctx, source, c.Users, checks...)
	if err != nil {
		return err
	}
	if err := showVerification(c.output, reports, true); err != nil || isClean(reports) {
		return err
	}
	return errFindings
}
