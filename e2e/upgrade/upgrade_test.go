// Package upgrade tests that today's build takes over from the released one.
package upgrade

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const released = "7fa6f6a473b09ca31ef8af4f8b4b850fec310d06"

// buildReleased needs the repository's history.
func buildReleased(t *testing.T) string {
	dir := t.TempDir()
	run := func(in, program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = in
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s %v: %s", program, args, output)
	}
	if exec.Command("git", "cat-file", "-e", released).Run() != nil {
		run("../..", "git", "fetch", "--unshallow")
	}
	run("../..", "git", "archive", "--output", filepath.Join(dir, "source.tar"), released)
	run(dir, "tar", "-xf", "source.tar")
	run(dir, "go", "build", "-o", "usersync", "./cmd/usersync")
	return filepath.Join(dir, "usersync")
}

func TestTodaysBuildRunsBesideTheReleasedOneAndTakesOverAllThatItStored(t *testing.T) {
	r := rig.Bare(t)
	r.Binary = buildReleased(t)
	r.MustRun("migrate", "--reference-schema")
	r.MustEngine("PUT", "/"+r.Alias+"/_settings", `{"index.gc_deletes":"0s"}`)
	home, _, elsewhere := r.Companies()
	users, cards := make([]rig.User, 120), map[string]string{}
	for i := range users {
		users[i] = rig.NewUserOn(int32(i%rig.Partitions), home)
		cards[users[i].ID] = r.AddCard(rig.NewID(), users[i].ID, rig.NewPhone())
	}
	first := slices.Clone(users)
	step := func(change func(i int, u rig.User) rig.User) {
		for i, u := range users {
			users[i] = change(i, u)
		}
		r.Publish(users...)
	}

	// The released build stores rows, local state, an index, a dead letter and a conflict.
	refused, waiting, erased, tenant := rig.NewUser(home), rig.NewUser(home), rig.NewUser(home), rig.NewID()
	refused.Last = "Отказова"
	r.Exec("alter table crm.clients add constraint narrow check (last_name <> 'Отказова')")
	cards[refused.ID], cards[waiting.ID] = r.AddCard(tenant, refused.ID, rig.NewPhone()), r.AddCard(tenant, waiting.ID, rig.NewPhone())
	holder := r.AddCard(tenant, "", waiting.Phone)
	r.Publish(append(slices.Clone(users), refused, waiting)...)
	r.Produce(erased.Record(), erased.Tombstone())
	stopped := r.Start()
	step(func(i int, u rig.User) rig.User { return u.MovedTo([]string{elsewhere, ""}[i/rig.Partitions%2]) })
	r.Settle()
	stopped.Terminate()
	old := r.Start().AwaitReady()

	// Today's joins it on the stopped replica's disk, while events flow.
	r.Binary = ""
	// Its cards do not say whose version they have.
	edited, relinked := r.AddCard(rig.NewID(), waiting.ID, rig.NewPhone()), r.AddCard(rig.NewID(), "", rig.NewPhone())
	r.Exec("update crm.clients set last_name = 'Правленая', identity_user_version = 1 where id = $1", edited)
	r.Exec("update crm.clients set investor_user_id = $2, identity_user_version = 9 where id = $1", relinked, waiting.ID)
	r.MustRun("migrate")
	today := r.Start(rig.Env{"STATE_DIR": stopped.StateDir})
	r.Await("both builds own partitions", func() bool {
		step(func(_ int, u rig.User) rig.User { return u.Renamed("Орлова") })
		r.Settle()
		return today.Metric(`usersync_records_total{outcome="updated",processor="crm"}`) > 0 &&
			today.Metric(`usersync_owned_partitions{processor="search"}`) == rig.Partitions/2 && old.Metric(`usersync_owned_partitions{processor="crm"}`) == rig.Partitions/2
	})
	step(func(_ int, u rig.User) rig.User { return u.WithPhone(rig.NewPhone()) })
	old.Terminate()
	r.Settle()

	// Only the released build's rows can stop the erased user's event; the engine has forgotten every delete.
	r.MustEngine("POST", "/"+r.Alias+"/_refresh", "")
	stale := today.Metric("identity_user_search_stale_total")
	r.Send(append(first, erased)...)
	r.Settle()
	require.GreaterOrEqual(t, today.Metric("identity_user_search_stale_total")-stale, float64(len(first)+1))
	require.Empty(t, r.Docs(erased.ID))

	require.Contains(t, r.MustRun("dlq", "list"), refused.ID)
	require.Contains(t, r.MustRun("conflicts", "list"), cards[waiting.ID])
	r.Exec("alter table crm.clients drop constraint narrow")
	r.Exec("delete from crm.clients where id = $1", holder)
	r.MustRun("dlq", "redrive")
	r.Settle()
	r.Await("the conflict is closed", func() bool { return r.Card(cards[waiting.ID]).Phone == waiting.Phone })
	for _, u := range append(users, refused, waiting) {
		r.RequireCard(cards[u.ID], u)
		r.RequireDoc(u)
	}
	require.Len(t, r.DeadLetters(r.CRMGroup), 1)
	require.Empty(t, r.DeadLetters(r.SearchGroup))
	require.NotContains(t, strings.ToLower(today.Logs()), `"level":"error"`)

	r.Await("every card has its user recorded", func() bool {
		return r.Count("select count(*) from crm.clients where identity_synced_user_id is null") == 0
	})
	require.Equal(t, "Правленая", r.Card(edited).Last)
	r.RequireCard(relinked, waiting)
	require.Contains(t, r.MustRun("search", "--company", home, "отказов"), refused.ID)
	require.Contains(t, r.MustRun("doctor", "--only", "search"), "`usersync rebuild` would")
	r.MustRun("resync", waiting.ID)
	r.MustRun("verify", "--grace=0s")
}
