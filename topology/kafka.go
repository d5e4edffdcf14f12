package topology

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/rcrowley/go-metrics"
	"github.com/xdg-go/scram"

	"github.com/usersync/usersync/internal/remedy"
)

// noMetrics is the registry for sarama's own metrics. Nothing reads them, and it updates some for every record.
type noMetrics struct{ metrics.Registry }

func (n noMetrics) GetOrRegister(name string, create any) any {
	switch create.(type) {
	case func() metrics.Histogram:
		return metrics.NilHistogram{}
	case func() metrics.Meter:
		return metrics.NilMeter{}
	}
	return n.Registry.GetOrRegister(name, create)
}

// Kafka says how to reach the cluster.
type Kafka struct {
	Brokers []string
	// ClientID names this replica in the group's list of members.
	ClientID string
	// TLS is nil for plain text.
	TLS *tls.Config
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, or empty for no SASL.
	Mechanism          string
	Username, Password string
	// Tokens are for OAUTHBEARER.
	Tokens sarama.AccessTokenProvider
}

// config returns the settings that every client starts from. goka's defaults
// start at the newest offset, read aborted records and take one replica's word for a write.
func (k Kafka) config() *sarama.Config {
	c := goka.DefaultConfig()
	c.ClientID, c.MetricRegistry = k.ClientID, noMetrics{metrics.NewRegistry()}
	c.Version = sarama.DefaultVersion
	c.Net.DialTimeout, c.Net.ReadTimeout, c.Net.WriteTimeout = 5*time.Second, 15*time.Second, 15*time.Second
	c.Metadata.Full, c.Metadata.AllowAutoTopicCreation = false, false
	c.Metadata.RefreshFrequency = 30 * time.Second
	c.Admin.Timeout = 10 * time.Second

	c.Consumer.Offsets.Initial = sarama.OffsetOldest
	c.Consumer.IsolationLevel = sarama.ReadCommitted
	c.Consumer.Fetch.Default, c.Consumer.Fetch.MaxBytes = 512<<10, 4<<20
	// sarama fetches again only when the last response has left it; this much keeps the processor busy meanwhile.
	c.ChannelBufferSize = 1024
	c.Consumer.MaxWaitTime, c.Consumer.MaxProcessingTime = 100*time.Millisecond, 100*time.Millisecond
	c.Consumer.Retry.Backoff = 500 * time.Millisecond

	c.Producer.RequiredAcks = sarama.WaitForAll
	c.Producer.Partitioner = sarama.NewManualPartitioner
	c.Producer.Compression = sarama.CompressionNone
	c.Producer.Flush.Frequency, c.Producer.Flush.Bytes = 0, 0
	c.Producer.Retry.Max = 3

	c.Net.TLS.Enable, c.Net.TLS.Config = k.TLS != nil, k.TLS
	if k.Mechanism != "" {
		sasl := &c.Net.SASL
		sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, sarama.SASLMechanism(k.Mechanism), k.Username, k.Password
		sasl.TokenProvider = k.Tokens
		hash := scram.SHA512
		if sasl.Mechanism == sarama.SASLTypeSCRAMSHA256 {
			hash = scram.SHA256
		}
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: hash} }
	}
	return c
}

// groupConfig is for the member of a consumer group.
func (k Kafka) groupConfig(sessionTimeout time.Duration) *sarama.Config {
	c := k.config()
	group := &c.Consumer.Group
	group.Session.Timeout, group.Heartbeat.Interval = sessionTimeout, heartbeatInterval(sessionTimeout)
	group.Rebalance.Timeout, group.Rebalance.Retry.Backoff = 2*sessionTimeout, 500*time.Millisecond
	// A healthy member waits a whole rebalance for the answer to its join.
	c.Net.ReadTimeout = group.Rebalance.Timeout + 5*time.Second
	c.Consumer.Offsets.AutoCommit.Interval = commitInterval
	return c
}

func heartbeatInterval(sessionTimeout time.Duration) time.Duration { return sessionTimeout / 10 }

// tableConfig is for the producer of table rows, whose order decides which one compaction keeps.
func (k Kafka) tableConfig() *sarama.Config {
	c := k.config()
	c.Producer.Idempotent, c.Net.MaxOpenRequests = true, 1
	// Long enough for a batch's rows to go in one request.
	c.Producer.Flush.Frequency, c.Producer.Flush.Bytes = 2*time.Millisecond, 256<<10
	c.Producer.MaxMessageBytes = 512 << 10
	return c
}

type scramClient struct {
	hash scram.HashGeneratorFcn
	*scram.ClientConversation
}

func (c *scramClient) Begin(user, password, authzID string) error {
	client, err := c.hash.NewClient(user, password, authzID)
	if err != nil {
		return errors.New("the SASL user name or password has characters that SCRAM forbids") // the library's error quotes them
	}
	c.ClientConversation = client.NewConversation()
	return nil
}

// Cluster is a connection for everything but consuming as a group.
type Cluster struct {
	kafka  Kafka
	client sarama.Client
	admin  sarama.ClusterAdmin
}

// Connect connects to the cluster.
func (k Kafka) Connect(ctx context.Context) (*Cluster, error) {
	client, err := sarama.NewClient(k.Brokers, boundFetches(k.config()))
	if err != nil {
		return nil, err
	}
	admin, err := await(ctx, func() (sarama.ClusterAdmin, error) {
		if _, err := client.RefreshController(); err != nil {
			return nil, err
		}
		return sarama.NewClusterAdminFromClient(client)
	})
	if err != nil {
		go client.Close()
		step := "check that the brokers are up, and USERSYNC_KAFKA_BROKERS and the TLS and SASL settings"
		switch refused := errors.Is(err, sarama.ErrSASLAuthenticationFailed); {
		case errors.Is(err, errNoToken):
			step = "check USERSYNC_KAFKA_OAUTH_TOKEN_URL, and the client's id and secret in USERSYNC_KAFKA_USERNAME and USERSYNC_KAFKA_PASSWORD"
		case refused && k.Tokens != nil:
			step = "the broker's log says why it refuses the token; check USERSYNC_KAFKA_OAUTH_SCOPES and USERSYNC_KAFKA_OAUTH_EXTENSIONS"
		case refused:
			step = "check USERSYNC_KAFKA_USERNAME, USERSYNC_KAFKA_PASSWORD and USERSYNC_KAFKA_SASL_MECHANISM"
		}
		return nil, remedy.With(fmt.Errorf("connect to Kafka at %s: %w", strings.Join(k.Brokers, ","), err), step)
	}
	return &Cluster{kafka: k, client: client, admin: admin}, nil
}

// Close closes the connection.
func (c *Cluster) Close() error { return c.client.Close() }

// await runs a call of sarama's, which takes no context, and stops waiting for it when ctx ends.
func await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
