package testenv

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMain(m *testing.M) { Main(m) }

func TestDatabaseIsOwnAndDroppedEvenWhileInUse(t *testing.T) {
	var dsn string
	ctx := t.Context()
	t.Run("user", func(t *testing.T) {
		dsn = Database(t)
		assert.NotEqual(t, dsn, Database(t))
		conn, err := pgx.Connect(ctx, dsn)
		require.NoError(t, err)
		context.AfterFunc(ctx, func() { _ = conn.Close(ctx) })
		_, err = conn.Exec(ctx, "CREATE TABLE probe ()")
		require.NoError(t, err)
	})
	_, err := pgx.Connect(ctx, dsn)
	require.ErrorContains(t, err, "does not exist")
}

func TestEveryFormOfDSNCanNameAnotherDatabase(t *testing.T) {
	for _, dsn := range []string{
		"postgres://ann@127.0.0.1/old?sslmode=disable",
		"postgresql://ann@127.0.0.1?dbname=old",
		"host=127.0.0.1 user=ann dbname=old",
	} {
		config, err := pgx.ParseConfig(withDatabase(dsn, "fresh"))
		require.NoError(t, err, dsn)
		assert.Equal(t, "fresh", config.Database, dsn)
		assert.Equal(t, "ann", config.User, dsn)
	}
}

func TestNameDeletesItsOwnIndicesOnly(t *testing.T) {
	kept, deleted := Name(t)+"-v1", ""
	callSearch(t, http.MethodPut, "/"+kept)
	t.Run("user", func(t *testing.T) {
		deleted = Name(t) + "-v1"
		callSearch(t, http.MethodPut, "/"+deleted)
	})
	listing := string(callSearch(t, http.MethodGet, "/_cat/indices?h=index"))
	assert.Contains(t, listing, kept)
	assert.NotContains(t, listing, deleted)
}

func TestProxiedKafkaSendsClientsThroughTheProxy(t *testing.T) {
	broker, proxy := ProxiedKafka(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	brokers, err := kadm.NewClient(client).ListBrokers(ctx)
	require.NoError(t, err)
	require.Len(t, brokers, 1)
	assert.Equal(t, proxy.Addr(), fmt.Sprintf("%s:%d", brokers[0].Host, brokers[0].Port))
	assert.Equal(t, []string{proxy.Addr()}, broker.Brokers())
}
