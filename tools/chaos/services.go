package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/tools/faultproxy"
	"github.com/usersync/usersync/tools/stack"
)

// A seat is a place for one replica. The last one is taken only while scaled up.
const (
	replicas  = 3
	spareSeat = replicas
	seats     = replicas + 1
)

// service is one of the three servers.
type service string

const (
	broker   service = "broker"
	database service = "postgres"
	engine   service = "engine"
)

type server interface {
	Start(context.Context) error
	Stop()
	Kill()
	LogFile() string
}

// services is the stack that all seeds share. Each seat reaches each server
// through a proxy of its own; the load and the oracle go direct.
type services struct {
	stack.Stack
	servers map[service]server
	proxies [seats]map[service]*faultproxy.Proxy
	// restarting keeps two restarts of one server apart.
	restarting map[service]*sync.Mutex
}

func startServices(ctx context.Context) (*services, error) {
	s := &services{restarting: map[service]*sync.Mutex{broker: {}, database: {}, engine: {}}}
	for seat := range s.proxies {
		s.proxies[seat] = map[service]*faultproxy.Proxy{}
	}
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() error { return s.startBroker(starting) })
	group.Go(func() (err error) {
		s.Postgres, err = stack.StartPostgres(starting, stack.PostgresOptions{})
		return err
	})
	group.Go(func() (err error) {
		s.Search, err = stack.StartSearch(starting, stack.SearchOptions{})
		return err
	})
	err := group.Wait()
	for seat := 0; err == nil && seat < seats; seat++ {
		err = errors.Join(s.addProxy(seat, database, s.Postgres.Addr()), s.addProxy(seat, engine, s.Search.Addr()))
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.servers = map[service]server{broker: s.Kafka, database: s.Postgres, engine: s.Search}
	return s, nil
}

// startBroker gives each seat a listener that advertises the seat's proxy, so
// that one replica can be cut off alone. The listeners' ports are known only
// after a first start, and Kafka reads what to advertise only at a start.
func (s *services) startBroker(ctx context.Context) (err error) {
	listener := func(seat int) string { return fmt.Sprintf("SEAT%d", seat) }
	options := stack.KafkaOptions{QuickStart: true, Listeners: map[string]string{}, Properties: map[string]string{
		"group.min.session.timeout.ms": "1000", "num.network.threads": "1",
	}}
	for seat := range seats {
		options.Listeners[listener(seat)] = "PLAINTEXT"
	}
	if s.Kafka, err = stack.StartKafka(ctx, stack.Apache, options); err != nil {
		return err
	}
	s.Kafka.Stop()

	advertised := []string{"PLAINTEXT://" + s.Kafka.Addr(), "INTERNAL://" + s.Kafka.Listener("INTERNAL")}
	for seat := range seats {
		if err := s.addProxy(seat, broker, s.Kafka.Listener(listener(seat))); err != nil {
			return err
		}
		advertised = append(advertised, listener(seat)+"://"+s.proxies[seat][broker].Addr())
	}
	file := filepath.Join(s.Kafka.Dir(), "server.properties")
	properties, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	// Of two lines for one property, the later wins.
	if err := os.WriteFile(file, fmt.Appendf(properties, "advertised.listeners=%s\n", strings.Join(advertised, ",")), 0o600); err != nil {
		return err
	}
	return s.Kafka.Start(ctx)
}

func (s *services) addProxy(seat int, to service, addr string) error {
	proxy, err := faultproxy.New(addr)
	if err == nil {
		s.proxies[seat][to] = proxy
	}
	return err
}

func (s *services) close() error {
	for _, proxies := range s.proxies {
		for _, proxy := range proxies {
			_ = proxy.Close() // only its listener could object
		}
	}
	return s.Close()
}
