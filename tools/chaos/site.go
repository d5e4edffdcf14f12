package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/tools/chaos/load"
	"github.com/usersync/usersync/tools/chaos/oracle"
)

// install creates the trial's database, topics and index, all named after it.
func (t *trial) install(ctx context.Context) error {
	t.site = oracle.Site{
		Broker: t.Kafka.Addr(), Topic: t.name + "-users", CRMGroup: t.name + "-crm", SearchGroup: t.name + "-search",
		AliasURL: t.Search.URL() + "/" + t.name,
	}
	var err error
	if t.site.DB, err = pgxpool.New(ctx, t.Postgres.DSN(t.name)); err != nil {
		return err
	}
	if t.admin, err = kadm.NewOptClient(kgo.SeedBrokers(t.site.Broker), kgo.MetadataMinAge(250*time.Millisecond)); err != nil {
		return err
	}
	if err := t.onServer(ctx, "create database %s"); err != nil {
		return err
	}
	if err := t.createTopic(ctx, load.Partitions); err != nil {
		return err
	}
	if output, err := t.command(0, "migrate", "--reference-schema").CombinedOutput(); err != nil {
		return fmt.Errorf("usersync migrate: %w\n%s", err, output)
	}
	// The engine's delete markers would hide a late write for a minute, which is longer than the trial.
	if err := call(ctx, http.MethodPut, t.site.AliasURL+"/_settings", `{"index.gc_deletes":"1s"}`); err != nil {
		return err
	}
	if err := t.site.Install(ctx); err != nil || !t.plan.host {
		return err
	}
	_, err = t.site.DB.Exec(ctx, hostSQL)
	return err
}

// createTopic makes the source topic. Compaction would take records away before the oracle has read them.
func (t *trial) createTopic(ctx context.Context, partitions int32) error {
	_, err := t.admin.CreateTopic(ctx, partitions, 1, map[string]*string{"cleanup.policy": new("delete")}, t.site.Topic)
	return err
}

// uninstall keeps later restarts of the servers quick.
func (t *trial) uninstall(ctx context.Context) error {
	if t.site.DB == nil || t.admin == nil {
		return nil
	}
	t.site.DB.Close()
	defer t.admin.Close()
	topics := []string{t.site.Topic}
	for _, group := range t.groups() {
		topics = append(topics, group+"-table", group+".dlq", group+".redrive")
	}
	_, err := t.admin.DeleteTopics(ctx, topics...)
	return errors.Join(err, t.onServer(ctx, "drop database if exists %s with (force)"), call(ctx, http.MethodDelete, t.Search.URL()+"/"+cmp.Or(t.index, t.name+"-v1"), ""))
}

// onServer runs a statement about the trial's database from outside it.
func (t *trial) onServer(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, t.Postgres.DSN("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, fmt.Sprintf(statement, pgx.Identifier{t.name}.Sanitize()))
	return errors.Join(err, conn.Close(ctx))
}

// command prepares usersync to run behind a seat's proxies. It inherits no
// environment, so that no setting of the caller's can point it elsewhere.
func (t *trial) command(seat int, args ...string) *exec.Cmd {
	proxies := t.proxies[seat]
	dsn := strings.Replace(t.Postgres.DSN(t.name), t.Postgres.Addr(), proxies[database].Addr(), 1)
	cmd := exec.Command(t.binary, args...)
	for name, value := range map[string]string{
		"KAFKA_BROKERS": proxies[broker].Addr(), "KAFKA_TOPIC": t.site.Topic, "CRM_GROUP": t.site.CRMGroup, "SEARCH_GROUP": t.site.SearchGroup,
		"CRM_DSN": dsn, "IDENTITY_DSN": dsn, "SWEEP_INTERVAL": "2s", "RECONCILE_INTERVAL": t.plan.passEvery.String(),
		"ES_URLS": "http://" + proxies[engine].Addr(), "ES_ALIAS": t.name, "ES_SHARDS": "3",
	} {
		cmd.Env = append(cmd.Env, "USERSYNC_"+name+"="+value)
	}
	return cmd
}

// call makes a request that must be answered with 200.
func call(ctx context.Context, method, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return nil
}
