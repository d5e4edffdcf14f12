//go:build ostools

package faults

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

// poolDatabase sends the CRM traffic of replicas started from now on through PgBouncer in transaction mode.
func poolDatabase(r *rig.Rig) {
	t, dsn := r.T, crmURL(r)
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "install PgBouncer: apt-get install pgbouncer")
	dir, err := stack.NewWorkdir("pgbouncer")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	addr, err := stack.FreeAddr()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(addr)
	password, _ := dsn.User.Password()
	settings := fmt.Sprintf(`[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
; No session state outlives a transaction, even by luck.
server_reset_query_always = 1
`, dsn.Hostname(), dsn.Port(), port)

	// Release 1.21 added named statements and this setting, which older ones refuse.
	banner, err := exec.Command(program, "--version").Output()
	require.NoError(t, err)
	var major, minor int
	_, err = fmt.Sscanf(string(banner), "PgBouncer %d.%d", &major, &minor)
	require.NoError(t, err)
	if major > 1 || minor >= 21 {
		settings += "max_prepared_statements = 0\n"
	}
	require.NoError(t, dir.WriteFiles(map[string]string{"pgbouncer.ini": settings, "users.txt": fmt.Sprintf("%q %q\n", dsn.User.Username(), password)}))
	pooler, err := stack.Supervise(dir.Command(context.Background(), program, "pgbouncer.ini"))
	require.NoError(t, err)
	t.Cleanup(pooler.Kill)

	dsn.Host = addr
	r.Env["CRM_DSN"] = dsn.String()
	require.NoError(t, pooler.WaitReady(t.Context(), func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, dsn.String())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}))
}

func TestTwoReplicasWorkThroughAPoolerInTransactionMode(t *testing.T) {
	r := migrated(t, rig.CRMOnly, rig.Env{"BUFFER": "60"})
	poolDatabase(r)
	users := withCards(r, staff(500))
	replicas := []*rig.Replica{r.Start(), r.Start()}
	for _, p := range replicas {
		awaitOwned(r, p, "crm", rig.Partitions/2)
	}
	r.Send(users...)
	r.Settle(r.CRMGroup)
	requireCards(r, users...)
	for _, p := range replicas {
		require.Positive(t, outcomes(p, "crm", "updated"))
		require.Zero(t, p.Metric(series("retries_total", "crm")))
	}
}

func TestNamedStatementsBehindAPoolerGetAClearErrorAndNoDeadLetter(t *testing.T) {
	r := migrated(t, rig.CRMOnly, rig.Env{"BUFFER": "60"})
	poolDatabase(r)
	users := withCards(r, staff(500))
	r.Send(users...)
	wrong := crmURL(r)
	wrong.RawQuery = strings.TrimPrefix(wrong.RawQuery+"&default_query_exec_mode=cache_statement", "&")
	p := r.Start(rig.Env{"CRM_DSN": wrong.String()})
	r.Await("a pause names the remedy", func() bool {
		return slices.ContainsFunc(strings.Split(p.Logs(), "\n"), func(line string) bool {
			return strings.Contains(line, "partition paused") && strings.Contains(line, "remove default_query_exec_mode from the DSN")
		})
	})
	p.Terminate()

	r.Start()
	r.Settle(r.CRMGroup)
	requireCards(r, users...)
}
