// Package outbox tests the main job on what a .NET service and Debezium's outbox router really send.
// testdata holds their output; `make outbox` runs both programs, and checks that it still does.
package outbox

import (
	"encoding/json/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// route is one way from the service to the topic.
type route struct {
	// options are System.Text.Json's, and payload is how the router passes it on.
	options, payload string
}

var routes = []route{{"default", "string"}, {"default", "expanded"}, {"web", "string"}, {"web", "expanded"}}

func (r route) String() string           { return r.options + "_" + r.payload }
func (r route) transactionsFile() string { return "testdata/" + r.options + ".sql" }
func (r route) recordsFile() string      { return "testdata/" + r.String() + ".jsonl" }

// recorded is a line of a records file.
type recorded struct {
	Partition int32
	Key       string
	Headers   [][2]string
	Value     *string
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

func (r route) records(t *testing.T) (all []recorded) {
	t.Helper()
	for line := range strings.Lines(read(t, r.recordsFile())) {
		var one recorded
		require.NoError(t, json.Unmarshal([]byte(line), &one))
		all = append(all, one)
	}
	return all
}

func TestRecordedOutputReachesBothProjections(t *testing.T) {
	for _, route := range routes {
		t.Run(route.String(), func(t *testing.T) {
			t.Parallel()
			r := rig.Bare(t)
			r.CreateEFCoreTables()
			r.Exec(read(t, route.transactionsFile()))
			for _, one := range route.records(t) {
				record := &kgo.Record{Partition: one.Partition, Key: []byte(one.Key)}
				if one.Value != nil {
					record.Value = []byte(*one.Value)
				}
				for _, header := range one.Headers {
					record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
				}
				r.ProduceTo(r.Topic, record)
			}
			adopt(r)
		})
	}
}

// adopt takes a new user's steps on a host whose topic is filled, and requires that both projections end equal to the source.
func adopt(r *rig.Rig) {
	t := r.T
	r.Exec(`insert into crm."Clients" ("Id", "TenantId", "InvestorUserId", "FirstName", "LastName", "PhoneNumber", "RowVersion", "UpdatedBy", "UpdatedAt")
		select gen_random_uuid(), md5(tenant::text)::uuid, "Id", 'Имя', 'Фамилия', '+7900000' || 1000 + row_number() over (), 1, 'agent', now()
		from identity."Users", generate_series(1, 2) tenant`)
	cards := r.Count(`select count(*) from crm."Clients"`)
	_, owner := r.UseOwnRole()

	r.Map(fillIn(t, r.MustRun("init")))
	preview := rig.Report[struct {
		Processors []struct{ Refused int }
		Cards      struct{ Changed, Conflicts int }
	}](r, "preview")
	require.Equal(t, []int{0, 0, cards, 0}, []int{preview.Processors[0].Refused, preview.Processors[1].Refused, preview.Cards.Changed, preview.Cards.Conflicts})
	migration := r.RunWith(owner, "migrate")
	require.Zero(t, migration.Code, migration.Stderr)
	replica := r.Start()
	r.Settle()

	r.Await("every card equals its user", func() bool {
		return cards == r.Count(`select count(*)
			from identity."Users" u join crm."Clients" c on c."InvestorUserId" = u."Id" join crm."ClientSearchDocuments" d on d."ClientId" = c."Id"
			where (c."FirstName", c."MiddleName", c."LastName", c."PhoneNumber", c."IdentityUserVersion") is not distinct from
			      (u."Name_FirstName", u."Name_MiddleName", u."Name_LastName", u."PhoneNumber", u."Version")
			  and c."RowVersion" > 1 and c."UpdatedBy" = 'usersync' and '+' || d."PhoneDigits" = u."PhoneNumber"
			  and d."SearchVector" @@ plainto_tsquery('simple', u."Name_LastName" || ' ' || d."PhoneDigits")`)
	})
	rows, _ := r.DB.Query(t.Context(), `select "Id"::text as id, "Version", "Name_FirstName" as first, "CompanyId"::text as company,
		(array['Invited', 'Active', 'Blocked', 'Archived'])["Status" + 1] as status, (array['Investor', 'Agent'])["Type" + 1] as type
		from identity."Users" where "CompanyId" is not null`)
	members, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[rig.User])
	require.NoError(t, err)
	require.Len(t, r.AllDocs(), len(members))
	for _, u := range members {
		doc := r.Docs(u.ID)[0]
		require.Equal(t, []string{u.Company, u.Status, u.Type}, []string{doc.Routing, doc.Source.Status, doc.Source.Type})
		require.Equal(t, u.Version, doc.Version)
	}
	require.Empty(t, append(r.DeadLetters(r.CRMGroup), r.DeadLetters(r.SearchGroup)...))
	replica.AwaitHealth(`"status":"ok"`)
	r.MustRun("verify", "--grace=0s") // it compares the documents' names, phones and emails too
	r.MustRun("doctor")
}

var question = regexp.MustCompile(`# FILL IN: what is (\w+ \d) in the producer's enum.*\n( +)# (\d): <name>`)

// fillIn answers the draft's questions as the service's author would. It may ask about nothing but the enums.
func fillIn(t testing.TB, draft string) string {
	t.Helper()
	t.Log(draft)
	names := map[string]string{"Status 0": "Invited", "Status 1": "Active", "Status 2": "Blocked", "Status 3": "Archived", "Type 0": "Investor", "Type 1": "Agent"}
	filled := question.ReplaceAllStringFunc(draft, func(asked string) string {
		match := question.FindStringSubmatch(asked)
		return "\n" + match[2] + match[3] + ": " + names[match[1]]
	})
	require.NotContains(t, filled, "FILL IN")
	return filled
}
