package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const kafkaVersion = "4.4.0"

// The main classes behind Apache Kafka's shell tools, for Kafka.Tool.
const (
	ConsumerGroupsTool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	StorageTool        = "kafka.tools.StorageTool"
)

// Tool prepares one of Apache Kafka's own tools, by its main class, to run as the
// caller. On the embedded broker, running the command fails with an explanation.
func (k *Kafka) Tool(ctx context.Context, class string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, k.java, k.toolArguments(class, args)...)
	if k.kind != Apache {
		cmd = exec.CommandContext(ctx, class)
		cmd.Err = errors.New("the tools of Apache Kafka need the apache broker")
	}
	return cmd
}

// Listener returns the host:port of one of KafkaOptions.Listeners.
func (k *Kafka) Listener(name string) string { return k.listeners[name] }

func (k *Kafka) toolArguments(class string, args []string) []string {
	return append([]string{quickStartJIT, noPerfData, "-XX:+UseSerialGC", "-cp", k.classPath, class}, args...)
}

// prepareApache installs the jars, writes the settings and formats the log directory.
func (k *Kafka) prepareApache(ctx context.Context, opts KafkaOptions) error {
	if err := k.installApache(ctx); err != nil {
		return err
	}
	properties, err := k.properties(opts)
	if err != nil {
		return err
	}
	files := map[string]string{"server.properties": formatLines("%s=%s\n", properties)}
	maps.Copy(files, opts.Files)
	if err := k.dir.WriteFiles(files); err != nil {
		return err
	}

	args := []string{"-Xmx1g", noPerfData, "-Djava.io.tmpdir=" + k.dir.Path, "-Dlog4j2.level=WARN"}
	if opts.QuickStart {
		args = append(args, quickStartJIT)
	}
	args = append(append(args, opts.JVMArgs...), "-cp", k.classPath, "kafka.Kafka", "server.properties")
	k.command = func(ctx context.Context) *exec.Cmd { return k.dir.Command(ctx, k.java, args...) }
	k.ready = k.ping

	format := append([]string{"format", "--config", "server.properties", "--cluster-id", "dXNlcnN5bmMtbG9jYWwtMQ"}, opts.FormatArgs...)
	return run(k.dir.Command(ctx, k.java, k.toolArguments(StorageTool, format)...))
}

func (k *Kafka) installApache(ctx context.Context) error {
	jdk, err := javaHome(ctx)
	if err != nil {
		return err
	}
	pom := pomFor(
		"org.apache.kafka:kafka_2.13:"+kafkaVersion,
		"org.apache.kafka:kafka-tools:"+kafkaVersion,
		"org.apache.logging.log4j:log4j-slf4j-impl:2.26.1",
	)
	dir, err := cached(ctx, "kafka="+kafkaVersion, pom, func(dir string) error {
		return maven(ctx, dir, pom, "copy-dependencies", "-DoutputDirectory=libs")
	})
	k.java, k.classPath = filepath.Join(jdk, "bin", "java"), filepath.Join(dir, "libs", "*")
	return err
}

func (k *Kafka) properties(opts KafkaOptions) (map[string]string, error) {
	// INTERNAL keeps the broker's own traffic, and the readiness probe, away from a fault proxy.
	further := map[string]string{"CONTROLLER": "PLAINTEXT", "INTERNAL": "PLAINTEXT"}
	roles, controller := "broker,controller", k
	if opts.Join != nil {
		roles, controller = "broker", opts.Join
		delete(further, "CONTROLLER")
	}
	maps.Copy(further, opts.Listeners)
	listeners := []string{"PLAINTEXT://" + k.addr}
	advertised := []string{"PLAINTEXT://" + k.advertised}
	protocols := []string{"PLAINTEXT:PLAINTEXT"}
	if k.listeners = map[string]string{}; opts.Join != nil {
		protocols = append(protocols, "CONTROLLER:PLAINTEXT")
	}
	for name, protocol := range further {
		addr, err := FreeAddr()
		if err != nil {
			return nil, err
		}
		k.listeners[name] = addr
		listeners = append(listeners, name+"://"+addr)
		advertised = append(advertised, name+"://"+addr)
		protocols = append(protocols, name+":"+protocol)
	}

	properties := map[string]string{
		"process.roles":                            roles,
		"node.id":                                  fmt.Sprint(k.node),
		"controller.quorum.voters":                 "1@" + controller.listeners["CONTROLLER"],
		"controller.listener.names":                "CONTROLLER",
		"inter.broker.listener.name":               "INTERNAL",
		"listeners":                                strings.Join(listeners, ","),
		"advertised.listeners":                     strings.Join(advertised, ","),
		"listener.security.protocol.map":           strings.Join(protocols, ","),
		"log.dirs":                                 k.dir.Join("data"),
		"auto.create.topics.enable":                "false",
		"group.initial.rebalance.delay.ms":         "0",
		"offsets.topic.num.partitions":             "2",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "2",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
	}
	maps.Copy(properties, opts.Properties)
	return properties, nil
}

// ping succeeds once the broker is unfenced, which is when it lists itself.
func (k *Kafka) ping(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.listeners["INTERNAL"]), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == k.node }) {
		return errors.New("the broker is still fenced")
	}
	return nil
}
