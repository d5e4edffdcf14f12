//go:build clusters

// Package clusters tests the usersync binary on services of several real nodes, one of which fails.
package clusters

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// started takes a service's constructor's results.
func started[S io.Closer](service S, err error) func(*testing.T) S {
	return func(t *testing.T) S {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, service.Close()) })
		return service
	}
}

// staff returns users with a card each.
func staff(r *rig.Rig, n int) (users []rig.User) {
	for company := rig.NewID(); len(users) < n; {
		users = append(users, rig.NewUser(company))
	}
	r.Exec(`insert into crm.clients (tenant_id, investor_user_id, first_name, last_name, phone_number)
		select gen_random_uuid(), "ID", 'Имя', 'Фамилия', '+79000000000' from json_to_recordset($1) as u ("ID" uuid)`, users)
	return users
}

// advance gives every user one more version.
func advance(users []rig.User) []rig.User {
	for i, u := range users {
		users[i] = u.Renamed(fmt.Sprint("Орлова", u.Version))
	}
	return users
}

func requireCards(r *rig.Rig, users []rig.User) {
	r.T.Helper()
	r.Settle(r.CRMGroup)
	require.Len(r.T, r.Cards("identity_user_version = $1 and last_name = $2", users[0].Version, users[0].Last), len(users))
	require.Empty(r.T, r.DeadLetters(r.CRMGroup))
}

func TestAfterAPromotionThePoolsFindTheNewPrimary(t *testing.T) {
	old := started(stack.StartPostgres(t.Context(), stack.PostgresOptions{NoFsync: true}))(t)
	r := rig.New(t, rig.CRMOnly, rig.Env{"CRM_DSN": old.DSN("postgres"), "RECONCILE_INTERVAL": "2s"})
	standby := started(stack.StartPostgres(t.Context(), stack.PostgresOptions{NoFsync: true, Primary: old}))(t)
	// The standby is first, so a pool that takes whoever answers is on it from the start.
	both := fmt.Sprintf("postgres://postgres@%s,%s/postgres?sslmode=disable", standby.Addr(), old.Addr())
	r.Env["CRM_DSN"], r.Env["IDENTITY_DSN"] = both, both
	p, users := r.Start(), staff(r, 300)
	r.Publish(advance(users)...)
	requireCards(r, users)

	// The old primary is fenced and stays up, with the pool's connections to it.
	r.Exec("alter system set default_transaction_read_only = on")
	r.Exec("select pg_reload_conf()")
	var err error
	r.DB, err = pgxpool.New(t.Context(), standby.DSN("postgres"))
	require.NoError(t, err)
	t.Cleanup(r.DB.Close)
	r.Await("the standby has caught up", func() bool { return len(r.Cards("identity_user_version = 2")) == len(users) })
	r.Send(advance(users)...)
	p.AwaitHealth("read only")
	r.Exec("select pg_promote()")
	r.Save(users...)
	requireCards(r, users)

	old.Kill()
	r.Publish(advance(users)...)
	requireCards(r, users)
	p.AwaitHealth(`"status":"ok"`)
	r.MustRun("verify")
}

func TestEveryCommandAndReplicaUsesTheEngineNodeThatIsAlive(t *testing.T) {
	transport, err := stack.FreeAddr()
	require.NoError(t, err)
	node := func(name, roles, port string) *stack.Search {
		return started(stack.StartSearch(t.Context(), stack.SearchOptions{HeapMB: 512, QuickStart: true, Settings: map[string]string{
			"node.name": name, "node.roles": roles, "transport.port": port,
			"discovery.type": "zen", "discovery.seed_hosts": transport, "cluster.initial_cluster_manager_nodes": "stays",
		}}))(t)
	}
	stays, dies := node("stays", "cluster_manager,data,ingest", transport[strings.IndexByte(transport, ':')+1:]), node("dies", "data,ingest", "0")
	r := rig.Bare(t, rig.Env{"ES_URLS": stays.URL()})
	r.Env["ES_URLS"] = dies.URL() + "," + stays.URL()
	r.MustRun("migrate", "--reference-schema")
	r.MustEngine(http.MethodGet, "/_cluster/health?wait_for_status=green&wait_for_nodes=2&timeout=50s", "")
	p, users := r.Start(), staff(r, 300)
	r.Publish(advance(users)...)
	r.Settle()

	r.Publish(advance(users)...)
	dies.Kill()
	r.Publish(advance(users)...)
	r.Settle()
	for _, command := range [][]string{
		{"migrate"}, {"doctor"}, {"status"}, {"verify"}, {"rebuild"}, {"resync", users[0].ID}, {"search", "--company", users[0].Company, "Юлия"},
	} {
		r.MustRun(command...)
	}
	require.Len(t, r.Search(`{"term":{"Version":4}}`), len(users))
	require.Empty(t, r.DeadLetters(r.SearchGroup))
	p.AwaitHealth(`"status":"ok"`)

	t.Run("replicas are a setting, and the engine's reason is shown", func(t *testing.T) {
		r := rig.Bare(t, rig.SearchOnly, rig.Env{"ES_URLS": stays.URL()})
		r.MustEngine(http.MethodPut, "/_cluster/settings", `{"persistent":{"cluster.routing.allocation.awareness":{"attributes":"zone","force.zone.values":"a,b,c","balance":true}}}`)
		refused := r.Run("migrate", "--reference-schema")
		require.NotZero(t, refused.Code)
		require.Regexp(t, `(?s)awareness attributes.*USERSYNC_ES_REPLICAS`, refused.Stderr)
		r.Env["ES_REPLICAS"] = "2"
		r.MustRun("migrate", "--reference-schema")
	})
}

func TestKillingALeaderOfThreeBrokersLosesNothing(t *testing.T) {
	options := stack.KafkaOptions{QuickStart: true, Properties: map[string]string{
		"offsets.topic.replication.factor": "3", "offsets.topic.num.partitions": "3", "broker.session.timeout.ms": "3000", "broker.heartbeat.interval.ms": "500",
	}}
	brokers := map[int32]*stack.Kafka{}
	var addresses []string
	for options.Node = 1; options.Node <= 3; options.Node++ {
		brokers[options.Node] = started(stack.StartKafka(t.Context(), stack.Apache, options))(t)
		options.Join, addresses = brokers[1], append(addresses, brokers[options.Node].Addr())
	}
	r := rig.New(t, rig.CRMOnly, rig.Env{"KAFKA_BROKERS": strings.Join(addresses, ",")})
	replicas, users := []*rig.Replica{r.Start(), r.Start()}, staff(r, 3000)
	r.Publish(advance(users)...)
	requireCards(r, users)

	topics, err := r.Admin.ListTopics(t.Context(), r.Topic, r.CRMGroup+"-table")
	require.NoError(t, err)
	led := map[string]bool{}
	for name, topic := range topics {
		for _, partition := range topic.Partitions {
			led[name] = led[name] || partition.Leader == 2
		}
	}
	require.Equal(t, map[string]bool{r.Topic: true, r.CRMGroup + "-table": true}, led)
	r.Publish(advance(users)...)
	brokers[2].Kill()
	r.Publish(advance(users)...)
	requireCards(r, users)
	for _, p := range replicas {
		p.AwaitHealth(`"status":"ok"`)
	}
	r.MustRun("verify")

	other := rig.Env{"CRM_GROUP": r.CRMGroup + "-other"}
	refused := r.RunWith(other, "migrate")
	require.NotZero(t, refused.Code)
	require.Contains(t, refused.Stderr, "needs 3 replicas, and only 2 of the brokers are up")
	require.Zero(t, r.RunWith(rig.Env{"CRM_GROUP": other["CRM_GROUP"], "KAFKA_REPLICATION": "2"}, "migrate").Code)
	require.Contains(t, r.RunWith(other, "doctor").Stdout, "has a replication of 2, and should have 3")
}
