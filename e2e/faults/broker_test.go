package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/faultproxy"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

// ownBroker returns a CRM rig on a broker that the test may break.
func ownBroker(t *testing.T) (*rig.Rig, *stack.Kafka, *faultproxy.Proxy) {
	t.Helper()
	t.Parallel()
	broker, network := testenv.ProxiedKafka(t)
	return rig.New(t, rig.CRMOnly, rig.Env{"KAFKA_BROKERS": network.Addr()}), broker, network
}

func awaitRestarts(r *rig.Rig, p *rig.Replica, more float64) {
	r.T.Helper()
	restarts := series("restarts_total", "crm")
	want := p.Metric(restarts) + more
	r.Await("the processor has restarted", func() bool { return health(r, p).Status == "degraded" && p.Metric(restarts) >= want })
}

// update renames the users and requires that their cards follow.
func update(r *rig.Rig, users []rig.User) []rig.User {
	r.T.Helper()
	users = each(users, renamed)
	r.Send(users...)
	r.Settle(r.CRMGroup)
	requireCards(r, users...)
	return users
}

func TestSilenceFromTheBrokerShowsAndEndsByItself(t *testing.T) {
	r, _, network := ownBroker(t)
	p := r.Start()
	users := update(r, withCards(r, staff(10)))

	network.Swallow()
	p.AwaitHealth("has not confirmed this replica's session")
	status, _ := p.Get("/readyz")
	require.Equal(t, http.StatusServiceUnavailable, status)
	// By then every connection's read has timed out: the longest limit is two session timeouts and five seconds.
	r.Await("the lag grows with the silence", func() bool { return p.Metric("crm_identity_sync_lag_seconds") > 20 })
	_, page := p.Get("/metrics")
	require.NotContains(t, page, "usersync_partition_lag{", "an old lag of zero would hide the stall")

	network.Restore()
	update(r, users)
	awaitHealthy(r, p)
}

func TestCutConnectionsAreOpenedAgain(t *testing.T) {
	r, _, network := ownBroker(t)
	p := r.Start()
	users := update(r, withCards(r, staffOn(0, 10)))
	for range 3 {
		network.Cut()
		users = update(r, users)
		awaitCommitKnown(r, p)
	}
	awaitHealthy(r, p)
}

// awaitCommitKnown waits until the replica's metrics agree with the broker on the commit of partition 0.
func awaitCommitKnown(r *rig.Rig, p *rig.Replica) {
	r.T.Helper()
	want := fmt.Sprintf(`usersync_partition_committed_offset{partition="0",processor="crm"} %d`+"\n", r.Committed(r.CRMGroup, 0))
	r.Await("the replica knows the group's position", func() bool {
		_, page := p.Get("/metrics")
		return strings.Contains(page, want)
	})
}

func TestAStopInABrokerOutageIsClean(t *testing.T) {
	r, _, network := ownBroker(t)
	users := withCards(r, staff(10))
	for _, outage := range []func(){network.Refuse, network.Swallow} {
		p := r.Start()
		users = update(r, users)
		outage()
		late := r.Start() // which never reaches the broker
		p.Terminate()
		late.Terminate()
		network.Restore()
	}
	r.Start()
	update(r, users)
}

func TestABrokerRestartUnderABacklogLosesNothing(t *testing.T) {
	r, broker, _ := ownBroker(t)
	users := withCards(r, staff(1200))
	r.Send(users...)
	p := r.Start(rig.Env{"BUFFER": "30"})
	r.Await("the work has begun", func() bool { return outcomes(p, "crm", "updated") > 0 })
	broker.Stop()
	awaitRestarts(r, p, 1)
	require.NoError(t, broker.Start(t.Context()))
	r.Settle(r.CRMGroup)
	requireCards(r, users...)
	requireRows(r, users)
}

// openFiles leaves out LevelDB's tables, of which each stop adds one until they are compacted. A store left open shows by its other files.
func openFiles(t *testing.T, p *rig.Replica) int {
	process, err := procfs.NewProc(p.PID())
	require.NoError(t, err)
	targets, err := process.FileDescriptorTargets()
	require.NoError(t, err)
	return len(slices.DeleteFunc(targets, func(path string) bool { return strings.HasSuffix(path, ".ldb") }))
}

func TestRestartsOfTheProcessorLeakNothingAndKeepGokasPages(t *testing.T) {
	r, _, network := ownBroker(t)
	p := r.Start()
	users := update(r, withCards(r, staff(12)))
	goroutines, files := p.Metric("go_goroutines"), openFiles(t, p)

	const outages = 4
	for range outages {
		network.Refuse()
		awaitRestarts(r, p, 2)
		requirePage(r, p, "/monitor/", "<html")
		network.Restore()
		users = update(r, users)
	}
	// Less than one for each outage, on top of what an idle replica wavers by.
	r.Await("the old processors have let go of everything", func() bool {
		return p.Metric("go_goroutines") < goroutines+outages && openFiles(t, p) < files+outages
	})

	requirePage(r, p, "/monitor/", r.CRMGroup)
	requirePage(r, p, "/monitor/data/processor/0", r.Topic)
	requirePage(r, p, "/query/"+table(r.CRMGroup)+"/"+users[0].ID, "Version&#34;: 6")
}

func TestRebalancesUnderLoadLoseAndLeakNothing(t *testing.T) {
	r := migrated(t, rig.CRMOnly, rig.Env{"BUFFER": "60"})
	p := r.Start()
	users := update(r, withCards(r, staff(600)))
	goroutines := p.Metric("go_goroutines")

	const visits = 4
	for range visits {
		visitor := r.Start()
		users = each(users, renamed)
		r.Send(users...)
		awaitOwned(r, visitor, "crm", rig.Partitions/2)
		users = each(users, renamed)
		r.Send(users...)
		visitor.Terminate()
		r.Settle(r.CRMGroup)
		requireCards(r, users...)
	}
	awaitOwned(r, p, "crm", rig.Partitions)
	r.Await("the old sessions have let go of everything", func() bool { return p.Metric("go_goroutines") < goroutines+visits })
}

func requirePage(r *rig.Rig, p *rig.Replica, path, text string) {
	r.T.Helper()
	status, body := p.Get(path)
	require.Equal(r.T, http.StatusOK, status, path)
	require.Contains(r.T, body, text, path)
}
