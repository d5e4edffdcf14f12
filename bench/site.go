package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/topology"
)

// sink names a projection as `usersync run --only` does.
type sink string

const (
	crmSink    sink = "crm"
	searchSink sink = "search"
	bothSinks  sink = ""
)

func (s sink) each() []sink {
	if s == bothSinks {
		return []sink{crmSink, searchSink}
	}
	return []sink{s}
}

func (s sink) has(one sink) bool { return slices.Contains(s.each(), one) }

// site is where one contender runs once: fresh sinks and new groups over a shared topic.
type site struct {
	*bench
	workload  workload
	contender contender
	data      dataset

	// name is that of the CRM database and the index, and begins those of the groups.
	name, dir     string
	topic, source string
	index         index
	own           undoList
}

func (s *site) group(of sink) string { return s.name + "-" + string(of) }

func (s *site) groups() (names []string) {
	for _, of := range s.workload.sink.each() {
		names = append(names, s.group(of))
	}
	return names
}

// prepare creates what the run writes to. Whatever it returns, the caller closes s.own.
func (s *site) prepare(ctx context.Context) (err error) {
	s.name = newName()
	if s.dir, err = os.MkdirTemp("", "usersync-bench-"); err != nil {
		return err
	}
	s.own.onClose(func(context.Context) error { return os.RemoveAll(s.dir) })
	for _, of := range bothSinks.each() {
		group := topology.Group{Name: s.group(of)}
		s.own.onClose(s.topicRemover(group.Table(), group.DeadLetters(), group.Redrive()))
	}
	if err := s.prepareTopic(ctx); err != nil {
		return fmt.Errorf("load the topic: %w", err)
	}
	if s.workload.sink.has(crmSink) {
		if err := s.prepareCards(ctx); err != nil {
			return fmt.Errorf("load the cards: %w", err)
		}
	}
	if s.workload.sink.has(searchSink) {
		if err := s.prepareIndex(ctx); err != nil {
			return fmt.Errorf("create the index: %w", err)
		}
	}
	if s.contender.limit != nil {
		s.data.backlog = s.data.backlog[:s.contender.limit(len(s.data.backlog))]
	}
	return nil
}

func (s *site) prepareTopic(ctx context.Context) (err error) {
	if len(s.data.stream) > 0 { // the run appends to it
		s.topic = s.name
		return s.loadTopic(ctx, &s.own, s.topic, s.data)
	}
	s.topic, err = shared(s.topics, s.data.traffic, func(topic string) error {
		progress("producing %d events", len(s.data.backlog))
		return s.loadTopic(ctx, &s.undoList, topic, s.data)
	})
	return err
}

func (s *site) prepareCards(ctx context.Context) error {
	template, err := shared(s.templates, s.data.clientele, func(name string) error {
		progress("loading the cards of %d users", s.data.clientele.users)
		return s.fill(ctx, name, func(conn *pgx.Conn) error { return s.data.clientele.load(ctx, conn) })
	})
	if err != nil {
		return err
	}
	return s.createDatabase(ctx, &s.own, s.name, template)
}

func (s *site) prepareIndex(ctx context.Context) (err error) {
	s.index = index{engineURL: s.searchURL, name: s.name, ownMapping: s.contender.ownMapping, profile: s.Profile}
	remove := func(name string) {
		s.own.onClose(func(ctx context.Context) error {
			_, err := request(ctx, http.MethodDelete, s.searchURL+"/"+name+"?ignore_unavailable=true", nil)
			return err
		})
	}
	if !s.index.ownMapping {
		remove(s.name)
		// A peer has no keys, so for the lean profile it gets the least that leaves a name searchable: whole words.
		body := fmt.Appendf(nil, plainMapping, shards)
		if s.Profile == document.Full {
			body = s.Profile.IndexBody(shards)
		}
		_, err := s.index.call(ctx, http.MethodPut, "", body)
		return err
	}

	s.source, err = shared(s.sources, s.data.traffic, func(name string) error {
		return s.fill(ctx, name, func(conn *pgx.Conn) error { return s.data.loadSource(ctx, conn) })
	})
	if err != nil {
		return err
	}
	remove(s.name + "-v1," + s.name + "-v2")
	if err := finish(s.usersync(ctx, "migrate", "--only", string(searchSink))); err != nil {
		return err
	}
	var former []event
	for user := range s.data.traffic.users {
		if s.data.traffic.hasMoved(user) {
			former = append(former, event{user: user, version: enteredVersion})
		}
	}
	body, err := s.index.bulkBody(s.data.traffic, former)
	if err != nil || len(former) == 0 {
		return err
	}
	return s.index.bulk(ctx, body)
}

// measure runs one step of the contender from a fresh checkpoint, and checks what it leaves in the sinks.
func (s *site) measure(ctx context.Context, do step) (sample, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("the run took over %v: raise -timeout", s.Timeout))
	defer cancel()
	if _, err := s.postgres.Exec(ctx, "checkpoint"); err != nil {
		return sample{}, err
	}
	syscall.Sync() // or the kernel writes the set-up's pages back during the run
	result, err := do(ctx, s)
	if err != nil {
		return result, err
	}
	if s.workload.sink.has(crmSink) {
		if err := s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error { return s.data.checkCards(ctx, conn) }); err != nil {
			return result, fmt.Errorf("wrong cards: %w", err)
		}
	}
	if s.workload.sink.has(searchSink) {
		outdated, err := s.index.check(ctx, s.data)
		switch {
		case err != nil:
			return result, fmt.Errorf("wrong index: %w", err)
		case s.contender.unordered:
			result[outdatedDocuments] = float64(outdated)
		case outdated > 0:
			return result, fmt.Errorf("wrong index: %d documents are out of date", outdated)
		}
	}
	return result, nil
}

// rest does the housekeeping that would otherwise fall into the next step on the same sinks.
func (s *site) rest(ctx context.Context) error {
	if !s.workload.sink.has(crmSink) {
		return nil
	}
	return s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "vacuum analyze")
		return err
	})
}
