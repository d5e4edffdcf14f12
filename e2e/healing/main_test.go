// Package healing tests that drift ends by itself. No test runs a command after its fault, unless that command is what it is about.
package healing

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	// noSource is a CRM replica that has no route to the identity database.
	noSource = rig.Env{"ONLY": "crm", "IDENTITY_DSN": ""}
	// oftenPass makes passes follow each other. Without it they have their default interval.
	oftenPass = rig.Env{"RECONCILE_INTERVAL": "2s"}
)

func setUp(t *testing.T) *rig.Rig {
	t.Helper()
	t.Parallel()
	r := rig.New(t, rig.Env{"RECONCILE_INTERVAL": "", "VERIFY_GRACE": "500ms"})
	r.MustEngine(http.MethodPut, "/"+r.Alias+"/_settings", `{"index.gc_deletes":"2s"}`)
	return r
}

// staff publishes n users of one company, and returns them with a card each.
func staff(r *rig.Rig, n int) (users []rig.User, cards []string) {
	company := rig.NewID()
	for i := range n {
		users = append(users, rig.NewUserOn(int32(i%rig.Partitions), company))
	}
	r.Exec(`insert into crm.clients (id, tenant_id, investor_user_id, first_name, last_name, phone_number)
		select "ID", gen_random_uuid(), "ID", 'Имя', 'Фамилия', '+79000000000' from json_to_recordset($1) as u ("ID" uuid)`, users)
	for _, u := range users {
		cards = append(cards, u.ID)
	}
	r.Publish(users...)
	return users, cards
}

func at(version int64, u rig.User) rig.User {
	u.Version = version
	return u
}

func erase(r *rig.Rig, u rig.User) { r.Exec("delete from identity.users where id = $1", u.ID) }

func awaitCard(r *rig.Rig, id string, u rig.User) {
	r.T.Helper()
	r.Await("the card shows its user", func() bool { card := r.Card(id); return card.Showing(u) == card })
}

func awaitDoc(r *rig.Rig, u rig.User) {
	r.T.Helper()
	r.Await("the index has the user's document alone", func() bool {
		docs := r.Docs(u.ID)
		return u.Company == "" && len(docs) == 0 || len(docs) == 1 && docs[0].Version == u.Version && docs[0].Routing == u.Company
	})
	r.RequireDoc(u)
}

type healthReport struct {
	Status     string
	Processors map[string]struct {
		Healing struct {
			ProvedAt time.Time
			Mended   map[string]int
			Pass     struct{ Done int }
		}
	}
}

func health(r *rig.Rig, p *rig.Replica) (report healthReport) {
	r.T.Helper()
	_, body := p.Get("/healthz")
	require.NoError(r.T, json.Unmarshal([]byte(body), &report))
	return report
}

// awaitPass waits until a pass that starts after this call has proved each of the replica's projections right.
func awaitPass(r *rig.Rig, p *rig.Replica) {
	r.T.Helper()
	since := time.Now()
	for name := range health(r, p).Processors {
		r.Await(name+" is proved right", func() bool { return health(r, p).Processors[name].Healing.ProvedAt.After(since) })
	}
}

func mended(p *rig.Replica, processor, cause string) float64 {
	return p.Metric(fmt.Sprintf("usersync_mended_total{cause=%q,processor=%q}", cause, processor))
}

// recreate deletes a topic and makes it anew.
func recreate(r *rig.Rig, topic string) {
	_, err := r.Admin.DeleteTopic(r.T.Context(), topic)
	require.NoError(r.T, err)
	r.Await("the topic can be created again", func() bool {
		_, err := r.Admin.CreateTopic(r.T.Context(), rig.Partitions, 1, nil, topic)
		return err == nil
	})
	r.Kafka.PurgeTopicsFromClient(topic)
}
