package main

import (
	"bytes"
	"context"
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"
)

var (
	//go:embed bento/*.yaml
	pipelineFiles embed.FS
	pipelines     = template.Must(template.ParseFS(pipelineFiles, "bento/*.yaml"))

	//go:embed bento/cards.sql
	cardsStatement string
	//go:embed bento/mapping.json
	plainMapping string
)

// statementDSN gives cardsStatement the planner settings that usersync gives its own.
func (s *site) statementDSN(more ...string) string {
	return s.dsn(s.name, append(more, "enable_seqscan=off", "enable_hashjoin=off", "enable_mergejoin=off", "jit=off")...)
}

// runBento reads the topic from its start under a new group, so a second call is a replay.
func runBento(ctx context.Context, s *site) (sample, error) {
	group := newName()
	var config bytes.Buffer
	err := pipelines.ExecuteTemplate(&config, string(s.workload.sink)+".yaml", struct {
		Brokers                                        []string
		Topic, Group, DSN, Statement, SearchURL, Index string
		Batch, InFlight                                int
	}{s.brokers, s.topic, group, s.statementDSN(), cardsStatement, s.searchURL, s.name, s.BentoBatch, s.BentoInFlight})
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.dir, "bento.yaml")
	if err := os.WriteFile(path, config.Bytes(), 0o600); err != nil {
		return nil, err
	}
	return s.consume(ctx, []string{group}, exec.CommandContext(ctx, s.Bento, "-c", path))
}
