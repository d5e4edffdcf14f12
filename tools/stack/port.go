package stack

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

var handedOut sync.Map

// FreeAddr returns a loopback host:port on which nothing listens, and never the
// same one twice. The port is below the kernel's ephemeral range, so that no
// outgoing connection takes it while its server starts or restarts.
func FreeAddr() (string, error) {
	const first, count = 15000, 17000
	var err error
	for range 100 {
		addr := fmt.Sprintf("127.0.0.1:%d", first+rand.IntN(count))
		if _, taken := handedOut.LoadOrStore(addr, struct{}{}); taken {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("find a free loopback port: %w", err)
}

// awaitRelease waits, for a few seconds at most, until addr can be listened on.
func awaitRelease(addr string) {
	for range 500 {
		if listener, err := net.Listen("tcp", addr); err == nil {
			_ = listener.Close()
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
