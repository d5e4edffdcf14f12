package stack_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/usersync/usersync/tools/stack"
)

type service interface {
	Start(context.Context) error
	Stop()
	Kill()
	Close() error
	Addr() string
	Dir() string
	PID() int
}

// checkLifeCycle ends the service in both ways, expects check to pass after
// each restart, and expects Close to leave nothing.
func checkLifeCycle(t *testing.T, s service, check func()) {
	t.Helper()
	for _, end := range []func(){s.Kill, s.Stop} {
		end()
		assert.Zero(t, s.PID())
		require.False(t, listening(s.Addr()))
		require.NoError(t, s.Start(t.Context()))
		check()
	}
	pid := s.PID()
	require.NoError(t, s.Close())
	assert.NoDirExists(t, s.Dir())
	assert.False(t, listening(s.Addr()))
	if pid != 0 {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func closeAtEnd(t *testing.T, c io.Closer) {
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
}

func queryText(t *testing.T, dsn, query string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), query).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestPostgresKeepsDataAcrossRestartsAndLeavesNothing(t *testing.T) {
	p, err := stack.StartPostgres(t.Context(), stack.PostgresOptions{})
	require.NoError(t, err)
	closeAtEnd(t, p)
	dsn := p.DSN("postgres")
	assert.Equal(t, "on", queryText(t, dsn, "SHOW fsync"))
	assert.Equal(t, "'щукина':1", queryText(t, dsn, "SELECT to_tsvector('simple', 'ЩУКИНА')"))

	queryText(t, dsn, "CREATE TABLE kept (note text); INSERT INTO kept VALUES ('here') RETURNING note")
	checkLifeCycle(t, p, func() { assert.Equal(t, "here", queryText(t, dsn, "SELECT note FROM kept")) })
}

func TestPostgresTakesSettingsRulesAndFiles(t *testing.T) {
	p, err := stack.StartPostgres(t.Context(), stack.PostgresOptions{
		NoFsync:  true,
		Settings: map[string]string{"max_connections": "17"},
		HBA:      []string{"host template1 all 127.0.0.1/32 reject"},
		Files:    map[string]string{"certs/note": "readable"},
	})
	require.NoError(t, err)
	closeAtEnd(t, p)

	assert.Equal(t, "off", queryText(t, p.DSN("postgres"), "SHOW fsync"))
	assert.Equal(t, "17", queryText(t, p.DSN("postgres"), "SHOW max_connections"))
	assert.Equal(t, "readable", queryText(t, p.DSN("postgres"), "SELECT pg_read_file('certs/note')"))
	_, err = pgx.Connect(t.Context(), p.DSN("template1"))
	assert.ErrorContains(t, err, "pg_hba.conf rejects")
}

func TestFailedStartQuotesTheLogAndLeavesNothing(t *testing.T) {
	tmp, err := stack.NewWorkdir("test")
	require.NoError(t, err)
	closeAtEnd(t, tmp)
	t.Setenv("TMPDIR", tmp.Path)

	_, err = stack.Start(t.Context(), stack.Options{
		NoSearch: true,
		Postgres: stack.PostgresOptions{Settings: map[string]string{"no_such_setting": "1"}},
	})
	require.ErrorContains(t, err, `unrecognized configuration parameter "no_such_setting"`)
	left, err := os.ReadDir(tmp.Path)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestSearchKeepsDataAcrossRestartsAndLeavesNothing(t *testing.T) {
	for _, engine := range []stack.Engine{stack.OpenSearch, stack.Elasticsearch} {
		t.Run(string(engine), func(t *testing.T) { checkSearchLifeCycle(t, engine) })
	}
}

func checkSearchLifeCycle(t *testing.T, engine stack.Engine) {
	s, err := stack.StartSearch(t.Context(), stack.SearchOptions{Engine: engine, QuickStart: true, HeapMB: 256})
	require.NoError(t, err)
	closeAtEnd(t, s)
	call := func(method, body string) string {
		req, err := http.NewRequestWithContext(t.Context(), method, s.URL()+"/kept/_doc/1", strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set("Content-Type", "application/json")
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(answer)
	}

	require.Contains(t, call(http.MethodPut, `{"note":"here"}`), `"created"`)
	checkLifeCycle(t, s, func() { assert.Contains(t, call(http.MethodGet, ""), `"note":"here"`) })
}

func kafkaClient(t *testing.T, addr string, opts ...kgo.Opt) (context.Context, *kgo.Client) {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(addr))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx, client
}

func TestKafkaKeepsRecordsAcrossRestartsAndLeavesNothing(t *testing.T) {
	for _, kind := range []stack.KafkaKind{stack.Embedded, stack.Apache} {
		t.Run(string(kind), func(t *testing.T) {
			k, err := stack.StartKafka(t.Context(), kind, stack.KafkaOptions{QuickStart: true})
			require.NoError(t, err)
			closeAtEnd(t, k)
			ctx, producer := kafkaClient(t, k.Brokers()[0])
			_, err = kadm.NewClient(producer).CreateTopic(ctx, 1, 1, nil, "kept")
			require.NoError(t, err)
			require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "kept", Value: []byte("here")}).FirstErr())

			checkLifeCycle(t, k, func() {
				ctx, consumer := kafkaClient(t, k.Brokers()[0], kgo.ConsumeTopics("kept"))
				fetches := consumer.PollFetches(ctx)
				require.NoError(t, fetches.Err())
				require.Len(t, fetches.Records(), 1)
				assert.Equal(t, "here", string(fetches.Records()[0].Value))
			})
		})
	}
}

func TestApacheKafkaServesASecuredListenerAndRunsItsTools(t *testing.T) {
	k, err := stack.StartKafka(t.Context(), stack.Apache, stack.KafkaOptions{
		QuickStart: true,
		Listeners:  map[string]string{"SECURE": "SASL_PLAINTEXT"},
		FormatArgs: []string{"--add-scram", "SCRAM-SHA-256=[name=ann,password=right]"},
		Properties: map[string]string{
			"sasl.enabled.mechanisms":                             "SCRAM-SHA-256",
			"listener.name.secure.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		},
	})
	require.NoError(t, err)
	closeAtEnd(t, k)
	signIn := func(password string) (context.Context, *kgo.Client) {
		return kafkaClient(t, k.Listener("SECURE"), kgo.SASL(scram.Auth{User: "ann", Pass: password}.AsSha256Mechanism()))
	}
	ctx, client := signIn("wrong")
	require.ErrorContains(t, client.Ping(ctx), "SASL_AUTHENTICATION_FAILED")

	ctx, client = signIn("right")
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(ctx, 1, 1, nil, "events")
	require.NoError(t, err)
	require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "events"}).FirstErr())

	out, err := k.Tool(ctx, stack.ConsumerGroupsTool, "--bootstrap-server", k.Brokers()[0],
		"--group", "readers", "--topic", "events", "--reset-offsets", "--to-latest", "--execute").CombinedOutput()
	require.NoError(t, err, "%s", out)
	offsets, err := admin.FetchOffsets(ctx, "readers")
	require.NoError(t, err)
	committed, _ := offsets.Lookup("events", 0)
	assert.EqualValues(t, 1, committed.At, "%s", out)
}

func TestKafkaRefusesWhatItCannotDo(t *testing.T) {
	_, err := stack.StartKafka(t.Context(), "apachee", stack.KafkaOptions{})
	require.ErrorContains(t, err, "choose embedded or apache")
	_, err = stack.StartKafka(t.Context(), stack.Embedded, stack.KafkaOptions{FormatArgs: []string{"--add-scram"}})
	require.ErrorContains(t, err, "need the apache broker")

	k, err := stack.StartKafka(t.Context(), stack.Embedded, stack.KafkaOptions{})
	require.NoError(t, err)
	closeAtEnd(t, k)
	require.ErrorContains(t, k.Tool(t.Context(), stack.StorageTool).Run(), "need the apache broker")
}
