package faultproxy_test

import (
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/tools/faultproxy"
)

const patience = 30 * time.Second

// proxiedEcho returns a proxy to an echo server, and the count of bytes that reached the server.
func proxiedEcho(t *testing.T) (*faultproxy.Proxy, *atomic.Int64) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var received atomic.Int64
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for b := make([]byte, 1); ; {
					if _, err := conn.Read(b); err != nil {
						return
					}
					received.Add(1)
					_, _ = conn.Write(b)
				}
			}()
		}
	}()
	proxy, err := faultproxy.New(listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = proxy.Close() })
	return proxy, &received
}

// connect returns a connection that has carried one byte each way.
func connect(t *testing.T, proxy *faultproxy.Proxy) net.Conn {
	t.Helper()
	conn := dial(t, proxy)
	require.NoError(t, echo(conn, patience))
	return conn
}

func dial(t *testing.T, proxy *faultproxy.Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", proxy.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func echo(conn net.Conn, timeout time.Duration) error {
	if _, err := conn.Write([]byte{'x'}); err != nil {
		return err
	}
	return receive(conn, timeout)
}

func receive(conn net.Conn, timeout time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func TestCutResetsOpenConnectionsAndAdmitsNewOnes(t *testing.T) {
	proxy, _ := proxiedEcho(t)
	open := connect(t, proxy)
	proxy.Cut()
	require.ErrorIs(t, receive(open, patience), syscall.ECONNRESET)
	connect(t, proxy)
}

func TestRefuseResetsEveryConnectionUntilRestored(t *testing.T) {
	proxy, _ := proxiedEcho(t)
	open := connect(t, proxy)
	proxy.Refuse()
	require.ErrorIs(t, receive(open, patience), syscall.ECONNRESET)
	// The reset can arrive before the dial returns.
	fresh, err := net.Dial("tcp", proxy.Addr())
	if err == nil {
		defer fresh.Close()
		err = receive(fresh, patience)
	}
	require.ErrorIs(t, err, syscall.ECONNRESET)

	proxy.Restore()
	connect(t, proxy)
}

func TestSwallowDropsBytesSilentlyUntilRestored(t *testing.T) {
	proxy, received := proxiedEcho(t)
	open := connect(t, proxy)
	proxy.Swallow()
	for _, conn := range []net.Conn{open, dial(t, proxy)} {
		require.ErrorIs(t, echo(conn, 100*time.Millisecond), os.ErrDeadlineExceeded)
	}
	assert.EqualValues(t, 1, received.Load())

	proxy.Restore()
	require.ErrorIs(t, receive(open, patience), syscall.ECONNRESET)
	connect(t, proxy)
}

func TestCloseEndsConnectionsAndFreesThePort(t *testing.T) {
	proxy, _ := proxiedEcho(t)
	open := connect(t, proxy)
	require.NoError(t, proxy.Close())
	require.ErrorIs(t, receive(open, patience), syscall.ECONNRESET)
	_, err := net.Dial("tcp", proxy.Addr())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}
