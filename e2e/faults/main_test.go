// Package faults tests the usersync binary while the services around it fail.
package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/faultproxy"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func migrated(t *testing.T, env ...rig.Env) *rig.Rig {
	t.Helper()
	t.Parallel()
	return rig.New(t, env...)
}

// proxyDatabase sends the CRM traffic of replicas started from now on through a proxy.
func proxyDatabase(r *rig.Rig) *faultproxy.Proxy {
	dsn := crmURL(r)
	proxy := testenv.Proxy(r.T, dsn.Host)
	dsn.Host = proxy.Addr()
	r.Env["CRM_DSN"] = dsn.String()
	return proxy
}

func crmURL(r *rig.Rig) *url.URL {
	dsn, err := url.Parse(r.Env["CRM_DSN"])
	require.NoError(r.T, err)
	require.NotEmpty(r.T, dsn.Host, "these tests need the DSN as a URL")
	return dsn
}

// staff returns n users of one company, spread over the partitions in turn.
func staff(n int) []rig.User {
	users, company := make([]rig.User, n), rig.NewID()
	for i := range users {
		users[i] = rig.NewUserOn(int32(i%rig.Partitions), company)
	}
	return users
}

// staffOn returns n users of one company, all on one partition.
func staffOn(partition int32, n int) []rig.User {
	users, company := make([]rig.User, n), rig.NewID()
	for i := range users {
		users[i] = rig.NewUserOn(partition, company)
	}
	return users
}

func each(users []rig.User, change func(rig.User) rig.User) []rig.User {
	changed := make([]rig.User, len(users))
	for i, u := range users {
		changed[i] = change(u)
	}
	return changed
}

func renamed(u rig.User) rig.User { return u.Renamed("Орлова") }

func at(version int64, u rig.User) rig.User {
	u.Version = version
	return u
}

// withCards gives each user a card, in an agency of its own.
func withCards(r *rig.Rig, users []rig.User) []rig.User {
	r.Exec(`insert into crm.clients (tenant_id, investor_user_id, first_name, last_name, phone_number)
		select gen_random_uuid(), "ID", 'Имя', 'Фамилия', '+79000000000' from json_to_recordset($1) as u ("ID" uuid)`, users)
	return users
}

// requireCards requires that the users' cards show these snapshots, and that none was set aside.
func requireCards(r *rig.Rig, users ...rig.User) {
	r.T.Helper()
	cards := map[string]rig.Card{}
	for _, card := range r.Cards("true") {
		cards[card.UserID] = card
	}
	for _, u := range users {
		require.Equal(r.T, cards[u.ID].Showing(u), cards[u.ID])
	}
	require.Empty(r.T, r.DeadLetters(r.CRMGroup))
}

// requireIndex requires that the index holds these users' documents and no other copy of any.
func requireIndex(r *rig.Rig, users ...rig.User) {
	r.T.Helper()
	const format = "%s in %s routed by %s at version %d"
	var want, got []string
	for _, u := range users {
		want = append(want, fmt.Sprintf(format, u.ID, u.Company, u.Company, u.Version))
	}
	for _, doc := range r.AllDocs() {
		got = append(got, fmt.Sprintf(format, doc.ID, doc.Source.CompanyID, doc.Routing, doc.Version))
	}
	require.ElementsMatch(r.T, want, got)
}

// requireIndexed waits for the search processor, and then requires the documents and no dead letter.
func requireIndexed(r *rig.Rig, users ...rig.User) {
	r.T.Helper()
	r.Settle(r.SearchGroup)
	requireIndex(r, users...)
	require.Empty(r.T, r.DeadLetters(r.SearchGroup))
}

// size returns how many records have been appended to a topic.
func size(r *rig.Rig, topic string) (records int64) {
	r.T.Helper()
	ends, err := r.Admin.ListEndOffsets(r.T.Context(), topic)
	require.NoError(r.T, err)
	require.NoError(r.T, ends.Error())
	for _, end := range ends[topic] {
		records += end.Offset
	}
	return records
}

func table(group string) string { return group + "-table" }

// series names one of the usersync_ metrics of a processor.
func series(name, processor string) string {
	return fmt.Sprintf("usersync_%s{processor=%q}", name, processor)
}

func outcomes(p *rig.Replica, processor, outcome string) float64 {
	return p.Metric(fmt.Sprintf("usersync_records_total{outcome=%q,processor=%q}", outcome, processor))
}

// awaitRetries waits for so many more failed attempts, which gives a wrong commit or dead letter the time to happen.
func awaitRetries(r *rig.Rig, p *rig.Replica, processor string, more float64) {
	r.T.Helper()
	retries := series("retries_total", processor)
	want := p.Metric(retries) + more
	r.Await("the write has been retried", func() bool { return p.Metric(retries) >= want })
}

// requirePaused requires an outage that names its cause, fails only readiness, and leaves exactly these records uncommitted.
func requirePaused(r *rig.Rig, p *rig.Replica, processor, cause string, waiting int) {
	r.T.Helper()
	group := r.Env[strings.ToUpper(processor)+"_GROUP"]
	p.AwaitHealth(cause)
	awaitRetries(r, p, processor, 4*p.Metric(series("paused_partitions", processor)))
	status, body := p.Get("/readyz")
	require.Equal(r.T, http.StatusServiceUnavailable, status)
	require.Contains(r.T, body, cause)
	require.Equal(r.T, "paused", health(r, p).Processors[processor].State)
	require.EqualValues(r.T, waiting, r.Lag(group))
	require.Empty(r.T, r.DeadLetters(group))
}

type healthReport struct {
	Status     string
	Processors map[string]struct {
		State    string
		Problems []string
	}
}

func health(r *rig.Rig, p *rig.Replica) (report healthReport) {
	r.T.Helper()
	status, body := p.Get("/healthz")
	require.Equal(r.T, http.StatusOK, status, "liveness")
	require.NoError(r.T, json.Unmarshal([]byte(body), &report))
	return report
}

func awaitHealthy(r *rig.Rig, p *rig.Replica) {
	r.T.Helper()
	r.Await("health has no problem", func() bool { return health(r, p).Status == "ok" })
	p.AwaitReady()
}

func awaitOwned(r *rig.Rig, p *rig.Replica, processor string, partitions float64) {
	r.T.Helper()
	r.Await("the replica has its share", func() bool {
		return p.Metric(series("owned_partitions", processor)) == partitions && p.Metric(series("joined", processor)) == 1
	})
}
