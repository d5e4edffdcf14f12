package main

import (
	"context"
	"fmt"
	"time"

	"github.com/usersync/usersync/topology"
)

type migrateCmd struct {
	ReferenceSchema     bool          `help:"First create the host application's three tables and the source topic, where absent."`
	KafkaReplication    int           `group:"Kafka" env:"USERSYNC_KAFKA_REPLICATION" default:"0" help:"Replicas of new topics; 0 means 3, or every broker of a smaller cluster."`
	DeadLetterRetention time.Duration `group:"Kafka" env:"USERSYNC_DEAD_LETTER_RETENTION" default:"720h" help:"How long a new dead letter topic keeps its records."`
	selection
	eventSettings
	kafkaSettings
	crmSettings
	identitySettings
	engineSettings
}

func (*migrateCmd) Help() string {
	return `It is safe to repeat, and to run beside live traffic.

Examples:

	usersync migrate                     attach to existing tables and an existing topic
	usersync migrate --reference-schema  start from empty services`
}

type migration struct {
	what string
	run  func(context.Context) error
}

func (c *migrateCmd) Run(ctx context.Context, p *problems) error {
	withCRM, withSearch := c.selected(p)
	var steps []migration
	if c.ReferenceSchema && (withSearch || c.IdentityDSN+c.IdentityDSNFile != "") {
		steps = append(steps, migration{c.IdentityUsersTable, c.users(ctx, p, &c.eventSettings).CreateReferenceTable})
	}
	if withCRM {
		cards := c.cards(ctx, p, c.mapping(p))
		if c.ReferenceSchema {
			steps = append(steps, migration{c.CRMClientsTable + " and " + c.CRMDocumentsTable, cards.CreateReferenceTables})
		}
		steps = append(steps, migration{"version column, investor index and schema usersync", cards.Migrate})
	}
	if withSearch {
		index := c.index(p, nil)
		steps = append(steps, migration{"alias " + c.ESAlias, func(ctx context.Context) error { return index.Migrate(ctx, c.ESShards) }})
	}
	if c.KafkaReplication < 0 || c.KafkaReplication > 100 {
		p.add("KAFKA_REPLICATION", "is %d: give a number of brokers, or 0", c.KafkaReplication)
	}
	positive(p, "DEAD_LETTER_RETENTION", c.DeadLetterRetention)

	cluster, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()
	policy := topology.TopicPolicy{Replication: int16(c.KafkaReplication), DeadLetterRetention: c.DeadLetterRetention}
	if c.ReferenceSchema {
		steps = append(steps, migration{"topic " + c.KafkaTopic, func(context.Context) error { return cluster.CreateSource(c.KafkaTopic, policy) }})
	}
	for _, name := range processorNames(c.Only) {
		group := c.group(name)
		steps = append(steps, migration{"topics of group " + group.Name, func(context.Context) error { return cluster.CreateTopics(group, policy) }})
	}

	for _, step := range steps {
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
		fmt.Println("ready:", step.what)
	}
	return nil
}
