// Package faultproxy is a loopback TCP proxy that can imitate a broken network.
package faultproxy

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

type mode int

const (
	forwarding mode = iota
	refusing
	swallowing
)

// Proxy forwards connections to one target. Its methods are safe for concurrent use.
type Proxy struct {
	target   string
	listener net.Listener
	running  sync.WaitGroup

	mu    sync.Mutex
	mode  mode
	links map[*link]struct{}
}

// link is one client's connection.
type link struct {
	client *net.TCPConn
	// swallowed is never cleared: a stream that has lost bytes cannot go on.
	swallowed atomic.Bool
}

// New starts a proxy to the target host:port, on a free loopback port.
func New(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: target, listener: listener, links: map[*link]struct{}{}}
	p.running.Go(p.accept)
	return p, nil
}

// Addr returns the host:port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut resets every open connection. New ones are treated as before.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.reset()
	}
}

// Refuse resets every open connection, and each new one as it arrives, until Restore.
func (p *Proxy) Refuse() { p.enter(refusing, (*link).reset) }

// Swallow keeps connections open and accepts new ones, but drops all bytes in
// both directions until Restore. Clients notice only through their time-outs.
func (p *Proxy) Swallow() { p.enter(swallowing, func(l *link) { l.swallowed.Store(true) }) }

// Restore forwards new connections again, and resets those that were swallowed.
func (p *Proxy) Restore() {
	p.enter(forwarding, func(l *link) {
		if l.swallowed.Load() {
			l.reset()
		}
	})
}

// Close stops listening and ends every connection.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.Refuse()
	p.running.Wait()
	return err
}

func (p *Proxy) enter(m mode, each func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = m
	for l := range p.links {
		each(l)
	}
}

func (p *Proxy) accept() {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue
		}
		l := &link{client: conn.(*net.TCPConn)}
		if !p.admit(l) {
			l.reset()
			continue
		}
		p.running.Go(func() {
			p.serve(l)
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.links, l)
		})
	}
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode == refusing {
		return false
	}
	l.swallowed.Store(p.mode == swallowing)
	p.links[l] = struct{}{}
	return true
}

func (p *Proxy) serve(l *link) {
	defer l.client.Close()
	if l.swallowed.Load() {
		l.pump(nil, l.client)
		return
	}
	server, err := net.DialTimeout("tcp", p.target, 5*time.Second)
	if err != nil {
		l.reset()
		return
	}
	defer server.Close()
	p.running.Go(func() {
		l.pump(l.client, server)
		// A swallowed client must not even learn that the server has hung up.
		if !l.swallowed.Load() {
			_ = l.client.Close()
		}
	})
	l.pump(server, l.client)
}

// pump copies until either side fails. A swallowed link never touches dst.
func (l *link) pump(dst, src net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf)
		if n > 0 && !l.swallowed.Load() {
			if _, err := dst.Write(buf[:n]); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// reset closes with RST, as a crashed peer or a firewall would.
func (l *link) reset() {
	_ = l.client.SetLinger(0)
	_ = l.client.Close()
}
