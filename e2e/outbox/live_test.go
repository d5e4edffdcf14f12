//go:build outbox

package outbox

import (
	"cmp"
	"encoding/json/v2"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
	"github.com/usersync/usersync/tools/testenv"
)

var record = flag.Bool("record", false, "rewrite testdata with what the programs send")

func TestDotNetAndDebeziumReachBothProjections(t *testing.T) {
	producer, brokers := buildProducer(t), testenv.ApacheKafka(t).Brokers()
	postgres, err := stack.StartPostgres(t.Context(), stack.PostgresOptions{NoFsync: true, Settings: map[string]string{"wal_level": "logical"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, postgres.Close()) })
	host, port, err := net.SplitHostPort(postgres.Addr())
	require.NoError(t, err)

	rigs, connectors := map[route]*rig.Rig{}, map[string]map[string]string{}
	admin := rig.Bare(t, rig.Env{"CRM_DSN": postgres.DSN("postgres"), "KAFKA_BROKERS": strings.Join(brokers, ",")})
	for _, route := range routes {
		admin.Exec("create database " + route.String())
		r := rig.Bare(t, rig.Env{"CRM_DSN": postgres.DSN(route.String()), "KAFKA_BROKERS": strings.Join(brokers, ",")})
		r.CreateEFCoreTables()
		rigs[route], connectors[route.String()] = r, map[string]string{
			"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "slot.name": route.String(),
			"database.hostname": host, "database.port": port, "database.user": "postgres", "database.dbname": route.String(),
			"topic.prefix": route.String(), "table.include.list": "identity.outbox", "publication.autocreate.mode": "filtered",
			"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
			"transforms.outbox.route.topic.replacement":           r.Topic,
			"transforms.outbox.table.fields.additional.placement": "type:header:eventType",
			"transforms.outbox.route.tombstone.on.empty.payload":  "true",
			"transforms.outbox.table.expand.json.payload":         strconv.FormatBool(route.payload == "expanded"),
		}
	}
	connect, err := stack.StartConnect(t.Context(), brokers, connectors)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, connect.Close()) })
	// Rows that are older than the slots would come in a snapshot, which has no order.
	admin.Await("every connector streams", func() bool {
		return admin.Count("select count(*) from pg_stat_replication where state = 'streaming'") == len(routes)
	})

	for _, route := range routes {
		t.Run(route.String(), func(t *testing.T) {
			r := *rigs[route]
			r.T = t
			transactions := producer(route.options)
			r.Exec(transactions)
			sent := r.Count("select count(*) from identity.outbox")
			r.Await("the router has carried every event", func() bool { return len(r.Read(r.Topic)) == sent })
			compareWithTestdata(t, route, transactions, recordsOf(&r))
			adopt(&r)
		})
	}
}

// buildProducer returns a function that runs the C# program.
func buildProducer(t *testing.T) func(options string) string {
	prefix, err := stack.Install(t.Context(), "dotnet-sdk=10")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("producer")))
	dotnet := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), filepath.Join(prefix, "lib", "dotnet", "dotnet"), args...)
		cmd.Dir, cmd.Env = dir, []string{
			"HOME=" + dir, "TMPDIR=" + dir, "DOTNET_NOLOGO=1", "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_GENERATE_ASPNET_CERTIFICATE=false",
			"DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "LD_LIBRARY_PATH=" + filepath.Join(prefix, "lib"),
		}
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	dotnet("build", "--disable-build-servers", "--output", "out")
	return func(options string) string { return dotnet(filepath.Join("out", "Producer.dll"), options) }
}

func recordsOf(r *rig.Rig) (all []recorded) {
	for _, record := range r.Read(r.Topic) {
		one := recorded{Partition: record.Partition, Key: string(record.Key)}
		if record.Value != nil {
			one.Value = new(string(record.Value))
		}
		for _, header := range record.Headers {
			one.Headers = append(one.Headers, [2]string{header.Key, string(header.Value)})
		}
		all = append(all, one)
	}
	slices.SortStableFunc(all, func(a, b recorded) int { return cmp.Compare(a.Partition, b.Partition) })
	return all
}

func compareWithTestdata(t *testing.T, route route, transactions string, records []recorded) {
	if *record {
		var lines []byte
		for _, one := range records {
			line, err := json.Marshal(one)
			require.NoError(t, err)
			lines = append(append(lines, line...), '\n')
		}
		require.NoError(t, os.WriteFile(route.recordsFile(), lines, 0o644))
		require.NoError(t, os.WriteFile(route.transactionsFile(), []byte(transactions), 0o644))
	}
	lasting := func(records []recorded) []recorded {
		for i := range records {
			records[i].Headers = slices.DeleteFunc(records[i].Headers, func(h [2]string) bool { return strings.HasSuffix(h[0], ".runId") })
		}
		return records
	}
	const stale = "testdata is not what the programs send; renew it with `make outbox TESTFLAGS=-record`"
	require.Equal(t, read(t, route.transactionsFile()), transactions, stale)
	require.Equal(t, lasting(route.records(t)), lasting(records), stale)
}
