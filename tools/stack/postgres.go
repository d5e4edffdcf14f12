package stack

import (
	"context"
	"maps"
	"net/url"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresOptions configures PostgreSQL. The zero value keeps its durability defaults.
type PostgresOptions struct {
	// NoFsync is for tests. Data still survives Kill, but not a crash of the machine.
	NoFsync bool
	// Settings are server parameters, and override this package's.
	Settings map[string]string
	// HBA lines come before the rule that trusts every loopback connection.
	// They must let the user postgres into the database postgres.
	HBA []string
	// Files are written into the data directory, where Settings can name them
	// by relative path: a certificate and its key, for example.
	Files map[string]string
	// Primary makes the server a streaming standby of that one, with its data and its HBA lines.
	Primary *Postgres
}

// Postgres is a PostgreSQL 18 server.
type Postgres struct{ server }

// StartPostgres starts a server that holds only the empty database postgres.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	prefix, err := Install(ctx, "postgresql=18")
	if err != nil {
		return nil, err
	}
	// SIGQUIT skips the shutdown checkpoint as SIGKILL would, but it also ends
	// the backends and frees the shared memory.
	p := &Postgres{server{name: "postgres", stop: syscall.SIGINT, crash: syscall.SIGQUIT}}
	p.ready = p.ping
	p.command = func(ctx context.Context) *exec.Cmd {
		return p.dir.Command(ctx, filepath.Join(prefix, "bin", "postgres"), p.arguments(opts)...)
	}
	err = p.open(func() error {
		if err := p.initialize(ctx, filepath.Join(prefix, "bin"), opts); err != nil {
			return err
		}
		return p.Start(ctx)
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// DSN returns the superuser's URL for a database.
func (p *Postgres) DSN(database string) string {
	dsn := url.URL{Scheme: "postgres", User: url.User("postgres"), Host: p.addr, Path: database, RawQuery: "sslmode=disable"}
	return dsn.String()
}

func (p *Postgres) initialize(ctx context.Context, bin string, opts PostgresOptions) error {
	if opts.Primary != nil {
		return run(p.dir.Command(ctx, filepath.Join(bin, "pg_basebackup"),
			"--pgdata=data", "--dbname="+opts.Primary.DSN("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	}
	// The plain C locale would not fold the case of Cyrillic letters.
	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
	}
	err := run(p.dir.Command(ctx, filepath.Join(bin, "initdb"),
		"--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale="+locale, "--no-sync"))
	if err != nil {
		return err
	}
	files := map[string]string{"data/pg_hba.conf": strings.Join(opts.HBA, "\n") + "\nhost all,replication all 127.0.0.1/32 trust\n"}
	for name, content := range opts.Files {
		files[path.Join("data", name)] = content
	}
	return p.dir.WriteFiles(files)
}

func (p *Postgres) arguments(opts PostgresOptions) []string {
	settings := map[string]string{
		"listen_addresses":        "127.0.0.1",
		"port":                    portOf(p.addr),
		"unix_socket_directories": "",
		"max_connections":         "300",
		"timezone":                "UTC",
	}
	if opts.NoFsync {
		settings["fsync"] = "off"
		settings["full_page_writes"] = "off"
	}
	maps.Copy(settings, opts.Settings)
	args := []string{"-D", p.dir.Join("data")}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	return args
}

func (p *Postgres) ping(ctx context.Context) error {
	conn, err := pgconn.Connect(ctx, p.DSN("postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}
