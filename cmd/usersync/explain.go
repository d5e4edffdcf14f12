package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"uuid"

	"github.com/usersync/usersync/internal/explain"
	"github.com/usersync/usersync/topology"
)

type explainCmd struct {
	User string `arg:"" help:"A UserId."`
	output
	projectionSettings
	identitySettings
}

func (*explainCmd) Help() string {
	return `It changes nothing, and exits 1 unless every projection is right.

Examples:

	usersync explain 7a3e5c10-91b4-4f6d-8c2a-0d5e6f708192`
}

func (c *explainCmd) Run(ctx context.Context, p *problems) error {
	user, err := explain.ParseUser(c.User)
	if err != nil {
		p.addLine(err.Error())
	}
	kafka, source := c.kafka(p), c.source(ctx, p, &c.eventSettings)
	projections, explainer := c.projections(ctx, p, slog.Default(), source), explain.Explainer{Decoder: c.rules(p)}
	if c.hasIdentity() {
		explainer.Source = source()
	}
	if err := p.err(); err != nil {
		return err
	}
	cluster, unreachable := kafka.Connect(ctx)
	if unreachable == nil {
		defer cluster.Close()
	}
	for _, projection := range projections {
		explainer.Subjects = append(explainer.Subjects, explain.Subject{Projection: projection, Cluster: func() (*topology.Cluster, error) { return cluster, unreachable }})
	}
	reports := explainer.Explain(ctx, user)
	err = show(c.output, reports, func(t *table) {
		for _, r := range reports {
			printExplanation(t, r)
		}
	})
	if err == nil && slices.ContainsFunc(reports, func(r explain.Report) bool { return r.Verdict != explain.Right }) {
		return errFindings
	}
	return err
}

func printExplanation(t *table, r explain.Report) {
	fact := func(name, format string, args ...any) { t.row("  "+name, fmt.Sprintf(format, args...)) }
	t.line("%s: %s. %s", r.Processor, r.Verdict, r.Cause)
	if r.Next != "" {
		fact("next step", "%s", r.Next)
	}
	for _, failure := range r.Errors {
		fact("not checked", "%s", failure)
	}
	if s := r.Source; s != nil && s.Version > 0 {
		company := "no company"
		if s.Company != uuid.Nil() {
			company = "company " + s.Company.String()
		}
		fact("source", "version %d, %s, %s, %s", s.Version, s.Masked, s.Status, company)
	}
	if row := r.Row; row != nil {
		fact("table", "version %d, from partition %d, offset %d", row.Version, row.Partition, row.Offset)
	}
	if p := r.Partition; p != nil {
		fact("partition", "%d, lag %d", p.Partition, p.Lag)
	}
	if l := r.Letter; l != nil {
		fact("dead letter", "%s, from partition %d, offset %d", l.Code, l.Source.Partition, l.Source.Offset)
	}
	for _, target := range r.Targets {
		fact(target.Kind, "%s, version %d %s", target.ID, target.Version, target.Masked)
	}
}
