// Package topology runs the projections on goka, and is all of usersync that speaks to Kafka.
//
// Graph declares a group's topics. A Runner supervises the goka processor, and
// gives each owned partition a pipeline, in whose package an event's way is told.
package topology

import (
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"

	"github.com/usersync/usersync/topology/pipeline"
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

func (g Group) topic(input pipeline.Input) string {
	if input == pipeline.Redrive {
		return g.Redrive()
	}
	return g.Source
}

func (g Group) input(topic string) pipeline.Input {
	if topic == g.Source {
		return pipeline.Source
	}
	return pipeline.Redrive
}

// Graph returns the group's goka graph. The inputs are plain bytes, since a
// codec's error would stop the processor at that record on every start.
func (g Group) Graph(consume goka.ProcessCallback) *goka.GroupGraph {
	return goka.DefineGroup(goka.Group(g.Name),
		goka.Input(goka.Stream(g.Source), new(codec.Bytes), consume),
		goka.Input(goka.Stream(g.Redrive()), new(codec.Bytes), consume),
		goka.Persist(new(codec.Bytes)),
		goka.Output(goka.Stream(g.DeadLetters()), new(codec.Bytes)),
	)
}
