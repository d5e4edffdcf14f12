package topology

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/usersync/usersync/internal/remedy"
)

// sourcePartitions is how many the contract gives the source topic.
const sourcePartitions = 6

// ErrTopics marks topics that are missing or set up in a way that would lose state.
var ErrTopics = errors.New("wrong topics")

// DefaultLetterRetention is that of a dead letter topic which a replica creates.
const DefaultLetterRetention = 30 * 24 * time.Hour

// TopicPolicy is how usersync creates topics.
type TopicPolicy struct {
	// Replication 0 means three replicas, or one on each broker of a smaller cluster.
	Replication         int16
	DeadLetterRetention time.Duration
}

// CreateSource creates the source topic where it is absent, to keep everything. Compaction
// would let a block event or a bad record take the place of its user's last snapshot.
func (c *Cluster) CreateSource(topic string, policy TopicPolicy) error {
	return c.createTopic(topic, sourcePartitions, policy, map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"})
}

// CreateTopics creates a group's own topics, or adds partitions to match the source's.
func (c *Cluster) CreateTopics(g Group, policy TopicPolicy) error {
	source, err := c.describeSource(g)
	if err != nil {
		return err
	}
	letters := map[string]string{
		"cleanup.policy": "delete", "retention.bytes": "-1",
		"retention.ms": strconv.FormatInt(max(policy.DeadLetterRetention.Milliseconds(), -1), 10),
	}
	table := map[string]string{
		"cleanup.policy": "compact",
		// The open segment is never compacted, and recovery reads all of it.
		"segment.bytes": strconv.Itoa(64 << 20),
		// Time for a recovery to notice a frozen replica's late row; see tables.Store.
		"min.compaction.lag.ms": strconv.FormatInt(time.Hour.Milliseconds(), 10),
	}
	partitions := int32(len(source.Partitions))
	policy.Replication = cmp.Or(policy.Replication, c.usualReplication(source))
	for topic, settings := range map[string]map[string]string{g.Table(): table, g.DeadLetters(): letters, g.Redrive(): letters} {
		existing, err := c.describe(topic)
		switch {
		case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
			err = c.createTopic(topic, partitions, policy, settings)
		case err == nil && int32(len(existing.Partitions)) < partitions:
			if err = c.admin.CreatePartitions(topic, partitions, nil, false); err == nil {
				err = c.awaitPartitions(topic, partitions)
			}
		}
		if err != nil {
			return err
		}
	}
	return c.CheckTopics(g)
}

func (c *Cluster) createTopic(topic string, partitions int32, policy TopicPolicy, settings map[string]string) error {
	if _, err := c.describe(topic); !errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return err
	}
	replication := cmp.Or(policy.Replication, c.usualReplication(new(sarama.TopicMetadata)))
	if up := len(c.client.Brokers()); up < int(replication) {
		return remedy.With(fmt.Errorf("topic %s needs %d replicas, and only %d of the brokers are up", topic, replication, up),
			"run it again once they are back, or lower USERSYNC_KAFKA_REPLICATION")
	}
	// A write must outlive one broker, and one broker's restart must not stop writes.
	entries := map[string]*string{"min.insync.replicas": new(strconv.Itoa(int(max(1, min(2, replication-1)))))}
	for name, value := range settings {
		entries[name] = &value
	}
	err := c.admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: replication, ConfigEntries: entries}, false)
	if err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return fmt.Errorf("create topic %s: %w", topic, explainRefusal(err))
	}
	return c.awaitPartitions(topic, partitions)
}

// usualReplication is three, or every broker of a smaller cluster. One that is down is missing from the list, and not from the source's replicas.
func (c *Cluster) usualReplication(source *sarama.TopicMetadata) int16 {
	brokers := map[int32]bool{}
	for _, broker := range c.client.Brokers() {
		brokers[broker.ID()] = true
	}
	for _, partition := range source.Partitions {
		for _, id := range partition.Replicas {
			brokers[id] = true
		}
	}
	return int16(min(3, len(brokers)))
}

// CheckReplication reports the group's topics that have fewer replicas than they would be created with now.
func (c *Cluster) CheckReplication(g Group, replication int16) error {
	source, err := c.describeSource(g)
	if err != nil {
		return err
	}
	wanted := int(cmp.Or(replication, c.usualReplication(source)))
	var problems []error
	for _, topic := range []string{g.Table(), g.DeadLetters(), g.Redrive()} {
		own, err := c.describe(topic)
		if err != nil {
			return err
		}
		fewest := wanted
		for _, partition := range own.Partitions {
			fewest = min(fewest, len(partition.Replicas))
		}
		if fewest < wanted {
			problems = append(problems, remedy.With(fmt.Errorf("%s has a replication of %d, and should have %d", topic, fewest, wanted),
				"add replicas with kafka-reassign-partitions.sh, or set USERSYNC_KAFKA_REPLICATION if so few are meant"))
		}
	}
	return errors.Join(problems...)
}

// awaitPartitions waits until the brokers know of what the controller has created.
func (c *Cluster) awaitPartitions(topic string, partitions int32) error {
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if described, err := c.describe(topic); err == nil && int32(len(described.Partitions)) >= partitions {
			return nil
		}
	}
	return fmt.Errorf("topic %s was created and does not appear", topic)
}

// CheckTopics reports every way in which a group's topics are unfit. goka
// accepts some of them, and then loses rows.
func (c *Cluster) CheckTopics(g Group) error {
	source, err := c.describeSource(g)
	if err != nil {
		return err
	}
	var problems []error
	unfit := func(step, format string, args ...any) {
		problems = append(problems, remedy.With(fmt.Errorf("%w: "+format, append([]any{ErrTopics}, args...)...), step))
	}
	for _, topic := range []string{g.Table(), g.DeadLetters(), g.Redrive()} {
		own, err := c.describe(topic)
		switch {
		case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
			unfit("run `usersync migrate`", "%s does not exist", topic)
			continue
		case err != nil:
			return err
		case len(own.Partitions) < len(source.Partitions):
			unfit("run `usersync migrate`, which adds them", "%s has %d partitions and %s has %d", topic, len(own.Partitions), g.Source, len(source.Partitions))
		case len(own.Partitions) > len(source.Partitions) && topic != g.DeadLetters():
			unfit("delete it, then run `usersync migrate` and `usersync replay`",
				"%s has %d partitions and %s only %d", topic, len(own.Partitions), g.Source, len(source.Partitions))
		}
		if topic != g.Table() {
			continue
		}
		if policy, err := c.topicSetting(topic, "cleanup.policy"); err != nil {
			return err
		} else if policy != "compact" {
			unfit("set its cleanup.policy to compact", "%s has cleanup.policy=%s, so its rows would expire", topic, policy)
		}
	}
	return errors.Join(problems...)
}

func (c *Cluster) describeSource(g Group) (*sarama.TopicMetadata, error) {
	source, err := c.describe(g.Source)
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil, remedy.With(fmt.Errorf("%w: %s does not exist", ErrTopics, g.Source),
			"set USERSYNC_KAFKA_TOPIC to the topic of user events, or create one with `usersync migrate --reference-schema`")
	}
	return source, err
}

func (c *Cluster) describe(topic string) (*sarama.TopicMetadata, error) {
	described, err := c.admin.DescribeTopics([]string{topic})
	if err == nil && described[0].Err != sarama.ErrNoError {
		err = described[0].Err
	}
	if err != nil {
		return nil, fmt.Errorf("describe topic %s: %w", topic, explainRefusal(err))
	}
	return described[0], nil
}

func (c *Cluster) topicSetting(topic, name string) (string, error) {
	described, err := c.admin.DescribeConfigs(
		[]*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{name}}}, sarama.DescribeConfigsOptions{})
	if err == nil && len(described) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil && described[0].ErrorCode != sarama.ErrNoError {
		err = described[0].ErrorCode
	}
	if err != nil {
		return "", fmt.Errorf("read %s of topic %s: %w", name, topic, explainRefusal(err))
	}
	for _, entry := range described[0].Configs {
		if entry.Name == name {
			return entry.Value, nil
		}
	}
	return "", fmt.Errorf("topic %s has no %s", topic, name)
}

func explainRefusal(err error) error {
	for _, refusal := range [...]error{sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrClusterAuthorizationFailed} {
		if errors.Is(err, refusal) {
			return remedy.With(err, "grant the ACLs listed in docs/security.md")
		}
	}
	return err
}
