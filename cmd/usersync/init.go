package main

import (
	"context"
	"fmt"
	"os"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/draft"
	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/processors"
)

// sampleSize is how many of each partition's newest records init and doctor look at.
const sampleSize = 200

type initCmd struct {
	selection
	regionSettings
	kafkaSettings
	crmSettings
	identitySettings
}

func (*initCmd) Help() string {
	return `It reads the tables' definitions and the topic's newest records, and writes nothing. Each guess has a comment,
and what it cannot guess is a line marked FILL IN. Run it with the roles that the replicas will use.

Examples:

	usersync init > mapping.yaml
	USERSYNC_MAPPING=mapping.yaml usersync preview`
}

func (c *initCmd) Run(ctx context.Context, p *problems) error {
	withCRM, withSearch := c.includes(p, processors.CRMRules), c.includes(p, processors.SearchRules)
	rules := c.rulesFor(p, events.Mapping{})
	var cards, users *pgxpool.Pool
	if withCRM {
		cards = c.crmPool(ctx, p)
	}
	if withSearch || c.hasIdentity() {
		users = c.identityPool(ctx, p)
	}
	cluster, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()
	newest, err := cluster.Newest(ctx, c.KafkaTopic, sampleSize)
	if err != nil {
		return err
	}
	records := make([]events.Record, len(newest))
	for i, record := range newest {
		records[i] = record.Record
	}

	var file draft.Section
	file.Note("Drafted by `usersync init`. Only what differs from the defaults is here; see docs/mapping.md.")
	sent, err := draft.Events(&file, c.PhoneRegion, records)
	if err != nil {
		return err
	}
	file.In("enums") // its place in the file
	if err := c.draftUsers(ctx, &file, users, rules, sent); err != nil {
		return err
	}
	if withCRM {
		_, access, _, err := draft.Table(ctx, &file, cards, host.Clients, c.CRMClientsTable, host.Access{})
		if err == nil {
			_, _, _, err = draft.Table(ctx, &file, cards, host.Documents, c.CRMDocumentsTable, access)
		}
		if err != nil {
			return err
		}
	}
	fmt.Print(file.String())
	next := "Check each guess"
	if n := file.Questions(); n > 0 {
		next = fmt.Sprintf("Answer and uncomment the %d lines marked FILL IN, check each guess", n)
	}
	fmt.Fprintf(os.Stderr, "Read %d records. %s, set %sMAPPING to the file and run `usersync preview`.\n", len(records), next, envPrefix)
	return nil
}

// draftUsers adds the users table, if there is a pool, and the enums.
func (c *initCmd) draftUsers(ctx context.Context, file *draft.Section, pool *pgxpool.Pool, rules *events.Rules, sent []events.User) error {
	var (
		rows   map[uuid.UUID]events.User
		stored []events.User
	)
	if pool != nil {
		table, access, readable, err := draft.Table(ctx, file, pool, host.Users, c.IdentityUsersTable, host.Access{})
		if err != nil {
			return err
		}
		if readable {
			source, ids := identity.NewUsers(pool, table, access, rules), make([]uuid.UUID, len(sent))
			for i := range sent {
				ids[i] = sent[i].ID
			}
			if stored, err = source.Enums(ctx); err != nil {
				return err
			}
			if rows, err = source.AsStored(ctx, ids); err != nil {
				return err
			}
		} else {
			file.In("enums").Note("The users table could not be read yet, so it may have values that are not listed here. `usersync preview` will tell.")
		}
	}
	draft.Enums(file, sent, rows, stored)
	return nil
}
