package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/jackc/pgx/v5"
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

// plannerSettings are those that usersync gives its own statement.
var plannerSettings = []string{"enable_seqscan=off", "enable_bitmapscan=off", "enable_hashjoin=off", "enable_mergejoin=off", "jit=off"}

func (s *site) statementDSN(more ...string) string {
	return s.dsn(s.name, append(more, plannerSettings...)...)
}

// runPeer starts one process for each sink. They read the topic from its start under new groups, so a second call is a replay.
func runPeer(command func(ctx context.Context, s *site, of sink, group string) (*exec.Cmd, error)) step {
	return func(ctx context.Context, s *site) (sample, error) {
		var (
			groups []string
			cmds   []*exec.Cmd
		)
		for _, of := range s.workload.sink.each() {
			group := newName()
			cmd, err := command(ctx, s, of, group)
			if err != nil {
				return nil, err
			}
			groups, cmds = append(groups, group), append(cmds, cmd)
		}
		return s.consume(ctx, groups, cmds...)
	}
}

func render[T any](path string, t *template.Template, values T) error {
	var text bytes.Buffer
	if err := t.Execute(&text, values); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

func bentoCommand(ctx context.Context, s *site, of sink, group string) (*exec.Cmd, error) {
	path := filepath.Join(s.dir, group+".yaml")
	return exec.CommandContext(ctx, s.Bento, "-c", path), render(path, pipelines.Lookup(string(of)+".yaml"), struct {
		Brokers                                        []string
		Topic, Group, DSN, Statement, SearchURL, Index string
		Batch, InFlight                                int
	}{s.brokers, s.topic, group, s.statementDSN(), cardsStatement, s.searchURL, s.name, s.BentoBatch, s.BentoInFlight})
}

// streamsCommand runs the class peers.Main of a directory that has classes/, libs/ and a template, streams.properties.
func streamsCommand(ctx context.Context, s *site, of sink, group string) (*exec.Cmd, error) {
	properties, err := template.ParseFiles(filepath.Join(s.Streams, "streams.properties"))
	if err != nil {
		return nil, err
	}
	database, err := pgx.ParseConfig(s.dsn(s.name))
	if err != nil {
		return nil, err
	}
	jdbc := fmt.Sprintf("jdbc:postgresql://%s:%d/%s?%s", database.Host, database.Port, database.Database, url.Values{
		"user": {database.User}, "password": {database.Password}, "options": {"-c " + strings.Join(plannerSettings, " -c ")},
	}.Encode())
	path := filepath.Join(s.dir, group+".properties")
	err = errors.Join(os.WriteFile(filepath.Join(s.dir, "cards.sql"), []byte(cardsStatement), 0o600), render(path, properties, struct {
		Name, Brokers, Dir, Topic, Sink, JDBC, Index, Overrides string
	}{group, strings.Join(s.brokers, ","), s.dir, s.topic, string(of), jdbc, s.searchURL + "/" + s.name, ""}))
	return exec.CommandContext(ctx, "java", "-XX:+UseSerialGC", "-Xms512m", "-Xmx1g", "-Xmn192m", "--enable-native-access=ALL-UNNAMED", "-Djava.io.tmpdir="+s.dir,
		"-cp", filepath.Join(s.Streams, "classes")+":"+filepath.Join(s.Streams, "libs", "*"), "peers.Main", path), err
}
