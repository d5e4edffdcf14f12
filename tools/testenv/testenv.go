// Package testenv gives tests real services.
//
// A service comes from its USERSYNC_TEST_ variable where that is set. Otherwise
// it is started on first use, once per test binary. Tests share the services,
// so each works in its own Database and under its own Name.
package testenv

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/faultproxy"
	"github.com/usersync/usersync/tools/stack"
)

// The variables that point the tests at running services.
const (
	PostgresVar = "USERSYNC_TEST_POSTGRES_DSN"
	SearchVar   = "USERSYNC_TEST_ES_URL"
	KafkaVar    = "USERSYNC_TEST_KAFKA_BROKERS"
)

// Options returns the settings of test services: quick to start, and of the kinds that KAFKA and SEARCH name.
func Options() stack.Options {
	return stack.Options{
		Kafka:    stack.KafkaKind(os.Getenv("KAFKA")),
		Broker:   stack.KafkaOptions{QuickStart: true},
		Postgres: stack.PostgresOptions{NoFsync: true},
		Search:   stack.SearchOptions{Engine: stack.Engine(os.Getenv("SEARCH")), QuickStart: true},
	}
}

var (
	postgres = shared(func(ctx context.Context) (*stack.Postgres, error) {
		return stack.StartPostgres(ctx, Options().Postgres)
	})
	search = shared(func(ctx context.Context) (*stack.Search, error) {
		return stack.StartSearch(ctx, Options().Search)
	})
	kafka = shared(func(ctx context.Context) (*stack.Kafka, error) {
		return stack.StartKafka(ctx, Options().Kafka, Options().Broker)
	})
	apacheKafka = shared(func(ctx context.Context) (*stack.Kafka, error) {
		return stack.StartKafka(ctx, stack.Apache, Options().Broker)
	})
)

var started struct {
	sync.Mutex
	services []io.Closer
}

// shared returns a getter that starts the service once and fails every test that cannot have it.
func shared[S io.Closer](start func(context.Context) (S, error)) func(testing.TB) S {
	once := sync.OnceValues(func() (S, error) {
		service, err := start(context.Background())
		if err == nil {
			started.Lock()
			defer started.Unlock()
			started.services = append(started.services, service)
		}
		return service, err
	})
	return func(t testing.TB) S {
		t.Helper()
		service, err := once()
		require.NoError(t, err)
		return service
	}
}

// Main runs a package's tests and then stops the services that they started. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	for _, service := range started.services {
		if err := service.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "testenv:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// SearchURL returns the base URL of the search engine.
func SearchURL(t testing.TB) string {
	t.Helper()
	searchUsed.Store(true)
	if url := os.Getenv(SearchVar); url != "" {
		return strings.TrimRight(url, "/")
	}
	return search(t).URL()
}

// Brokers returns the Kafka bootstrap addresses.
func Brokers(t testing.TB) []string {
	t.Helper()
	if brokers := os.Getenv(KafkaVar); brokers != "" {
		return strings.Split(brokers, ",")
	}
	if Options().Kafka == stack.Apache {
		return apacheKafka(t).Brokers()
	}
	return kafka(t).Brokers()
}

// ApacheKafka returns an Apache Kafka broker whatever the variables say, for
// tests that need its tools. The test binary shares it: do not stop it.
func ApacheKafka(t testing.TB) *stack.Kafka {
	t.Helper()
	return apacheKafka(t)
}

// Proxy starts a fault proxy to the target host:port, for the length of the test.
func Proxy(t testing.TB, target string) *faultproxy.Proxy {
	t.Helper()
	proxy, err := faultproxy.New(target)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, proxy.Close()) })
	return proxy
}

// ProxiedKafka starts a broker for this test alone, which may stop and restart
// it. The broker advertises the proxy, so all client traffic goes through that.
func ProxiedKafka(t testing.TB) (*stack.Kafka, *faultproxy.Proxy) {
	t.Helper()
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	proxy := Proxy(t, addr)
	opts := Options()
	opts.Broker.Addr, opts.Broker.Advertise = addr, proxy.Addr()
	broker, err := stack.StartKafka(t.Context(), opts.Kafka, opts.Broker)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	return broker, proxy
}

// Profile returns the richest that the tests' engine can hold: their Elasticsearch lacks the analysis-common module.
func Profile() document.Profile {
	if Options().Search.Engine == stack.Elasticsearch || os.Getenv("USERSYNC_ES_PROFILE") == string(document.Lean) {
		return document.Lean
	}
	return document.Full
}
