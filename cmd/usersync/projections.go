package main

import (
	"context"
	"log/slog"
	"slices"

	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/processors"
	"github.com/usersync/usersync/topology"
	"github.com/usersync/usersync/topology/pipeline"
)

// selection narrows a command to one processor, and so to that one's settings.
type selection struct {
	Only string `env:"USERSYNC_ONLY" placeholder:"crm|search" help:"One processor instead of both."`
}

func (s *selection) includes(p *problems, rules *pipeline.Rules) bool {
	var names []string
	for _, known := range processors.All {
		names = append(names, known.Name)
	}
	p.oneOf("ONLY", s.Only, names...)
	return s.Only == rules.Name || !slices.Contains(names, s.Only)
}

// processorNames returns the one name, or all for an empty one.
func processorNames(name string) (names []string) {
	for _, rules := range processors.All {
		if name == "" || name == rules.Name {
			names = append(names, rules.Name)
		}
	}
	return names
}

func (s *kafkaSettings) group(processor string) topology.Group {
	groups := map[string]string{processors.CRMRules.Name: s.CRMGroup, processors.SearchRules.Name: s.SearchGroup}
	return topology.Group{Name: groups[processor], Source: s.KafkaTopic}
}

// projectionSettings are what the projections are built from.
type projectionSettings struct {
	selection
	eventSettings
	kafkaSettings
	crmSettings
	engineSettings
}

// projections returns the selected ones. It calls source only for a projection that reads the users table.
func (s *projectionSettings) projections(ctx context.Context, p *problems, log *slog.Logger, source func() *identity.Users) (list []processors.Projection) {
	if rules := processors.CRMRules; s.includes(p, rules) {
		cards := s.cards(ctx, p, s.mapping(p))
		cards.Log = log
		list = append(list, processors.CRM(s.group(rules.Name), cards))
	}
	if rules := processors.SearchRules; s.includes(p, rules) {
		users := source()
		list = append(list, processors.Search(s.group(rules.Name), s.index(p, users), users, s.ESShards))
	}
	return list
}

// noSource is for a command that writes no user.
func noSource() *identity.Users { return nil }
