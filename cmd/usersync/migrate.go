package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/topology"
)

type migrateCmd struct {
	ReferenceSchema     bool          `help:"First create the host application's three tables and the source topic, where absent."`
	DeadLetterRetention time.Duration `group:"Kafka" env:"USERSYNC_DEAD_LETTER_RETENTION" default:"720h" help:"How long a new dead letter topic keeps its records."`
	replicationSettings
	projectionSettings
	identitySettings
}

type replicationSettings struct {
	KafkaReplication int `group:"Kafka" env:"USERSYNC_KAFKA_REPLICATION" default:"0" help:"Replicas of usersync's topics; 0 means 3, or every broker of a smaller cluster."`
}

func (s *replicationSettings) replication(p *problems) int16 {
	if s.KafkaReplication < 0 || s.KafkaReplication > 100 {
		p.add("KAFKA_REPLICATION", "is %d: give a number of brokers, or 0", s.KafkaReplication)
	}
	return int16(s.KafkaReplication)
}

func (*migrateCmd) Help() string {
	return `It is safe to repeat, and to run beside live traffic.

Examples:

	usersync migrate                     attach to existing tables and an existing topic
	usersync migrate --reference-schema  start from empty services`
}

func (c *migrateCmd) Run(ctx context.Context, p *problems) error {
	var steps []processors.Step
	add := func(name string, run job) { steps = append(steps, processors.Step{Name: name, Run: run}) }
	if c.ReferenceSchema && (c.includes(p, processors.SearchRules) || c.hasIdentity()) {
		add(c.IdentityUsersTable, c.users(ctx, p, &c.eventSettings).CreateReferenceTable)
	}
	projections := c.projections(ctx, p, slog.Default(), noSource)
	for _, projection := range projections {
		if c.ReferenceSchema {
			steps = append(steps, projection.Reference...)
		}
		steps = append(steps, projection.Migrations...)
	}
	replication := c.replication(p)
	positive(p, "DEAD_LETTER_RETENTION", c.DeadLetterRetention)

	cluster, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	defer cluster.Close()
	policy := topology.TopicPolicy{Replication: replication, DeadLetterRetention: c.DeadLetterRetention}
	if c.ReferenceSchema {
		add("topic "+c.KafkaTopic, func(context.Context) error { return cluster.CreateSource(c.KafkaTopic, policy) })
	}
	for _, projection := range projections {
		add("topics of group "+projection.Group.Name, func(context.Context) error { return cluster.CreateTopics(projection.Group, policy) })
	}

	for _, step := range steps {
		if err := step.Run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
		fmt.Println("ready:", step.Name)
	}
	return nil
}
