package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/usersync/usersync/internal/admin"
	"github.com/usersync/usersync/internal/remedy"
)

type adminSettings struct {
	AdminAddr      string `group:"Admin pages" env:"USERSYNC_ADMIN_ADDR" default:"127.0.0.1:9090" help:"Address of health, metrics and the admin pages."`
	AdminToken     string `group:"Admin pages" env:"USERSYNC_ADMIN_TOKEN" help:"Guards the pages. Off loopback they are closed without one."`
	AdminTokenFile string `group:"Admin pages" env:"USERSYNC_ADMIN_TOKEN_FILE" placeholder:"PATH" help:"File that holds it."`
}

func (s *adminSettings) adminToken(p *problems) admin.Token {
	checkAddr(p, "ADMIN_ADDR", s.AdminAddr)
	return admin.TokenFor(s.AdminAddr, p.secret("ADMIN_TOKEN", s.AdminToken, s.AdminTokenFile))
}

func checkAddr(p *problems, setting, addr string) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		p.add(setting, "is %q: write host:port, or :port for every interface", addr)
	}
}

// stopGrace outlasts a search's wait for its turn and its timeout.
const stopGrace = 6 * time.Second

// serve returns a job that serves HTTP on the address that a setting gave.
func serve(log *slog.Logger, setting, addr string, handler http.Handler) job {
	return func(ctx context.Context) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			return remedy.With(err, fmt.Sprintf("give this process an address of its own with %s%s", envPrefix, setting))
		}
		log.Info("listening", "setting", envPrefix+setting, "addr", listener.Addr().String())
		server := &http.Server{
			Handler: handler, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
			MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		stopped := make(chan struct{})
		context.AfterFunc(ctx, func() {
			defer close(stopped)
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
			defer cancel()
			_ = server.Shutdown(grace) // requests that outlast it end with the process
		})
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		<-stopped
		return nil
	}
}
