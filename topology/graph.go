// Package topology runs the processors on goka, and is all of usersync that speaks to Kafka.
//
// An event's way: Graph declares a group's topics. A Runner supervises the goka
// processor and gives it a session of its own, which decides what is
// committed. Each owned partition then decodes the record, has the processor
// judge it against the table row, and queues the change for the sink.
package topology

import (
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"

	"github.com/usersync/usersync/sinks"
	"github.com/usersync/usersync/tables"
)

// Group names a consumer group and, through it, the topics that are its own.
type Group struct {
	Name string
	// Source is the topic of user events, which the groups share.
	Source string
}

// Table is the compacted topic behind the group table.
func (g Group) Table() string { return string(goka.GroupTable(goka.Group(g.Name))) }

// DeadLetters is the topic of the records that the group could not apply.
func (g Group) DeadLetters() string { return g.Name + ".dlq" }

// Redrive is the topic through which dead letters come back to this group alone.
func (g Group) Redrive() string { return g.Name + ".redrive" }

func (g Group) topic(stream sinks.Stream) string {
	if stream == sinks.Redrive {
		return g.Redrive()
	}
	return g.Source
}

func (g Group) stream(topic string) sinks.Stream {
	if topic == g.Source {
		return sinks.Live
	}
	return sinks.Redrive
}

// Graph returns the group's goka graph. The inputs are plain bytes, since a
// codec's error would stop the processor at that record on every start.
func (g Group) Graph(consume goka.ProcessCallback) *goka.GroupGraph {
	return goka.DefineGroup(goka.Group(g.Name),
		goka.Input(goka.Stream(g.Source), new(codec.Bytes), consume),
		goka.Input(goka.Stream(g.Redrive()), new(codec.Bytes), consume),
		goka.Persist(tables.Codec{}),
		goka.Output(goka.Stream(g.DeadLetters()), new(codec.Bytes)),
	)
}
