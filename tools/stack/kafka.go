package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
)

// KafkaKind names a broker implementation.
type KafkaKind string

const (
	// Embedded is franz-go's kfake, inside this process. It is the default.
	Embedded KafkaKind = "embedded"
	// Apache is Apache Kafka 4 in KRaft mode.
	Apache KafkaKind = "apache"
)

// KafkaOptions configures the broker.
type KafkaOptions struct {
	// Addr is the host:port of the plaintext listener. It defaults to a FreeAddr.
	Addr string
	// Advertise is the host:port that clients are told to use in place of Addr: a proxy's.
	Advertise string

	// The rest is for Apache only.

	// Join makes the broker one more of that one's cluster, with no controller of its own, under the id Node.
	Join *Kafka
	Node int32
	// QuickStart is as in SearchOptions.
	QuickStart bool
	// Listeners maps the names of further listeners to their security protocols,
	// such as SASL_SSL. Kafka.Listener gives their addresses. The broker's own
	// traffic stays plaintext, so an authorizer must admit User:ANONYMOUS.
	Listeners map[string]string
	// Properties are server properties, and override this package's.
	Properties map[string]string
	// FormatArgs are added to "kafka-storage format": --add-scram, for example.
	FormatArgs []string
	// JVMArgs are further options of the broker's JVM.
	JVMArgs []string
	// Files are written into the broker's working directory, where Properties
	// can name them by relative path.
	Files map[string]string
}

// Kafka is a single broker that creates no topic by itself.
type Kafka struct {
	server
	kind       KafkaKind
	advertised string

	embedded *kfake.Cluster

	java, classPath string
	listeners       map[string]string
	node            int32
}

// StartKafka starts an empty broker. An empty kind means Embedded.
func StartKafka(ctx context.Context, kind KafkaKind, opts KafkaOptions) (*Kafka, error) {
	k := &Kafka{
		name: "kafka", addr: opts.Addr, stop: syscall.SIGTERM, crash: syscall.SIGKILL,
		kind: cmp.Or(kind, Embedded), node: cmp.Or(opts.Node, 1),
	}
	if k.kind != Embedded && k.kind != Apache {
		return nil, fmt.Errorf("unknown broker %q: choose %s or %s", kind, Embedded, Apache)
	}
	if k.kind == Embedded && len(opts.Listeners)+len(opts.Properties)+len(opts.FormatArgs) > 0 {
		return nil, errors.New("listeners, properties and format arguments need the apache broker")
	}
	err := k.open(func() error {
		k.advertised = cmp.Or(opts.Advertise, k.addr)
		if k.kind == Apache {
			if err := k.prepareApache(ctx, opts); err != nil {
				return err
			}
		}
		return k.Start(ctx)
	})
	if err != nil {
		return nil, err
	}
	return k, nil
}

// Kind tells which implementation is running.
func (k *Kafka) Kind() KafkaKind { return k.kind }

// Brokers returns the bootstrap addresses, as advertised.
func (k *Kafka) Brokers() []string { return []string{k.advertised} }

// Start brings a stopped broker back, on the same address and data.
func (k *Kafka) Start(ctx context.Context) error {
	if k.kind == Apache {
		return k.server.Start(ctx)
	}
	if k.embedded != nil {
		return nil
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(k.dir.Join("data")), kfake.ListenFn(k.listen))
	if err != nil {
		return fmt.Errorf("start the embedded broker: %w", err)
	}
	k.embedded = cluster
	return nil
}

// Stop shuts the broker down cleanly and keeps its data.
func (k *Kafka) Stop() {
	k.stopEmbedded()
	k.server.Stop()
}

// Kill ends Apache Kafka as a crash would. The embedded broker can only stop cleanly.
func (k *Kafka) Kill() {
	k.stopEmbedded()
	k.server.Kill()
}

// Close ends the broker and deletes its data.
func (k *Kafka) Close() error {
	k.stopEmbedded()
	return k.server.Close()
}

func (k *Kafka) stopEmbedded() {
	if k.embedded != nil {
		k.embedded.Close()
		k.embedded = nil
	}
}

func (k *Kafka) listen(network, _ string) (net.Listener, error) {
	advertised, err := net.ResolveTCPAddr(network, k.advertised)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen(network, k.addr)
	if err != nil {
		return nil, err
	}
	return advertisingListener{listener, advertised}, nil
}

// advertisingListener works because kfake advertises whatever its listener reports.
type advertisingListener struct {
	net.Listener
	advertised net.Addr
}

func (l advertisingListener) Addr() net.Addr { return l.advertised }
