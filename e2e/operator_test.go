package e2e

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

func requireDoctorSays(t *testing.T, r *rig.Rig, env rig.Env, texts ...string) {
	t.Helper()
	r.Await("doctor finds "+texts[0], func() bool { return strings.Contains(r.RunWith(env, "doctor").Stdout, texts[0]) })
	result := r.RunWith(env, "doctor")
	require.Equal(t, 1, result.Code)
	require.Equal(t, strings.Count(result.Stdout, "FAIL"), strings.Count(result.Stdout, "remedy: "))
	for _, text := range texts {
		require.Contains(t, result.Stdout, text)
	}
}

func TestDoctorGivesEachFailureItsRemedy(t *testing.T) {
	t.Parallel()
	r := rig.Bare(t)
	requireDoctorSays(t, r, nil, r.Topic+" does not exist", "USERSYNC_KAFKA_TOPIC", "alias "+r.Alias+" does not exist", "usersync migrate")
	r.MustRun("migrate", "--reference-schema")
	r.MustRun("migrate", "--reference-schema")
	require.True(t, rig.Report[struct{ OK bool }](r, "doctor").OK)

	nobody, err := stack.FreeAddr()
	require.NoError(t, err)
	requireDoctorSays(t, r, rig.Env{"KAFKA_BROKERS": nobody, "ES_URLS": "http://" + nobody, "CRM_DSN": "postgres://u@" + nobody + "/db"},
		"USERSYNC_KAFKA_BROKERS", "USERSYNC_ES_URLS", "sslmode in the DSN")

	r.Exec("alter table crm.client_search_documents rename full_name to name")
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_mapping", `{"_meta":{"schema_version":99}}`)
	_, err = r.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, r.CRMGroup+"-table")
	require.NoError(t, err)
	requireDoctorSays(t, r, nil, "set its cleanup.policy to compact", "full_name", "schema version is 99", "usersync rebuild")
}

func TestMigrateFollowsAddedPartitions(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	users, state := history(r)
	r.Grow(8)
	requireDoctorSays(t, r, nil, "has 6 partitions", "run `usersync migrate`, which adds them")
	r.MustRun("migrate")

	moved := users[0].MovedTo(rig.NewID())
	card, record := r.AddCard(rig.NewID(), moved.ID, rig.NewPhone()), moved.Record()
	record.Partition = 7
	r.Kafka.PurgeTopicsFromClient(r.Topic)
	r.ProduceTo(r.Topic, record)
	r.Start(state)
	r.Settle()
	r.RequireDoc(moved)
	r.RequireCard(card, moved)
}

// On this many partitions a fetch asks for less than the producer's batch on the last one.
func TestOneReplicaWorksOffABacklogOnManyPartitions(t *testing.T) {
	t.Parallel()
	const partitions, size = 48, 1500
	r := rig.New(t)
	r.Grow(partitions)
	r.MustRun("migrate")
	r.Kafka.PurgeTopicsFromClient(r.Topic)

	company := rig.NewID()
	var records []*kgo.Record
	for i := range size {
		u := rig.NewUser(company)
		r.AddCard(company, u.ID, u.Phone)
		for _, version := range []rig.User{u, u.Renamed("Орлова")} {
			record := version.Record()
			record.Partition = int32(min(i%(2*partitions), partitions-1))
			records = append(records, record)
		}
	}
	r.ProduceTo(r.Topic, records...)
	r.Start()
	r.Settle()
	require.Equal(t, size, r.Count("select count(*) from crm.clients where last_name = 'Орлова' and identity_user_version = 2"))
	docs := r.AllDocs()
	require.Len(t, docs, size)
	for _, doc := range docs {
		require.EqualValues(t, 2, doc.Version)
	}
}

func TestStatusShowsTheWholeGroupFromTheBroker(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	type status struct {
		Processors []struct {
			Lag, DeadLetters int
			Members          []string
			Partitions       []struct{ Owner string }
		}
		OpenConflicts int
		Aliases       map[string]string
	}
	users, _ := agency(r, 2)
	r.Produce(users[1].WithPhone(users[0].Phone).Record(), withValue([]byte("?"))(users[0]))
	require.Equal(t, 2, rig.Report[status](r, "status").Processors[0].Lag)

	r.Start()
	r.Start()
	r.Settle()
	var report status
	r.Await("both replicas own partitions", func() bool {
		report = rig.Report[status](r, "status")
		owners := report.Processors[1].Partitions
		return owners[0].Owner != owners[5].Owner
	})
	for _, processor := range report.Processors {
		require.Zero(t, processor.Lag)
		require.Equal(t, 1, processor.DeadLetters)
	}
	require.Len(t, report.Processors[1].Members, 2)
	require.Equal(t, 1, report.OpenConflicts)
	require.Equal(t, map[string]string{r.Alias: r.Alias + "-v1"}, report.Aliases)
	require.Contains(t, r.MustRun("status"), "open phone conflicts: 1")
}

func TestEverySettingErrorIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{T: t, Env: rig.Env{"WRITE_TIMEOUT": "soon", "ES_SHARDS": "three", "PHONE_REGION": "Mars", "ES_URLS": "localhost:9200", "LOG_LEVEL": ""}}
	result := r.Run("run", "--buffer", "0")
	require.Equal(t, 2, result.Code)
	for _, setting := range []string{"WRITE_TIMEOUT", "ES_SHARDS", "PHONE_REGION", "ES_URLS", "BUFFER", "KAFKA_BROKERS", "CRM_DSN", "IDENTITY_DSN"} {
		require.Contains(t, result.Stderr, "- USERSYNC_"+setting+" (--")
	}
	require.Equal(t, 8, strings.Count(result.Stderr, "\n  - "), result.Stderr)

	r.Env = rig.Env{}
	require.Equal(t, 1, strings.Count(r.Run("conflicts", "list").Stderr, "\n  - "), "a command asks only for what it uses")
	require.NotContains(t, r.Run("run", "--only", "crm").Stderr, "ES_URLS")
}

func TestHelpVersionAndCompletionNeedNoSettings(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{T: t, Env: rig.Env{}}
	require.Contains(t, r.MustRun("--version"), "usersync ")
	require.Contains(t, r.MustRun(), "Exit codes:")
	for _, command := range []string{"demo", "migrate", "doctor", "run", "status", "search", "verify", "rebuild", "replay", "dlq list", "dlq redrive", "conflicts list", "completion"} {
		_, examples, _ := strings.Cut(r.MustRun(append(strings.Fields(command), "--help")...), "Examples:")
		require.Contains(t, examples, "usersync "+command)
	}
	require.Equal(t, 2, r.Run("frobnicate").Code)

	// What bash does on Tab: it runs the registered program with the line in COMP_LINE.
	output, err := exec.Command("bash", "-c", r.MustRun("completion", "bash")+
		`eval "set -- $(complete -p usersync)"; COMP_LINE='usersync dlq re' "$3"`).CombinedOutput()
	require.NoError(t, err)
	require.Equal(t, "redrive\n", string(output))
}

func TestSearchFromTheShell(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	u := step(r, rig.NewUser(rig.NewID()))
	found := r.MustRun("search", "--company", strings.ToUpper(u.Company), "shchukina", "юля")
	require.Contains(t, found, u.ID+"  Щукина Юлия Сергеевна  +7***"+u.Phone[8:])
	require.Contains(t, r.MustRun("search", "--company", u.Company, "--unmask", "--json", u.Phone), u.Phone)
	require.Equal(t, "Nobody found.\n", r.MustRun("search", "--company", rig.NewID(), "щукина"))
	require.Equal(t, 2, r.Run("search", "--company", u.Company, strings.Repeat("я", 1001)).Code)
}
