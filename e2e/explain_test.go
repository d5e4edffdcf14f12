package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/internal/explain"
)

// verdicts returns "crm's search's", and holds the exit code to them.
func verdicts(r *rig.Rig, user string, env rig.Env) string {
	r.T.Helper()
	result := r.RunWith(env, "explain", "--json", user)
	var reports []explain.Report
	require.NoError(r.T, json.Unmarshal([]byte(result.Stdout), &reports), result.Stderr)
	var said string
	for _, report := range reports {
		said += " " + string(report.Verdict)
	}
	require.Equal(r.T, said == " right right", result.Code == 0, "exit code %d for%s", result.Code, said)
	return said[1:]
}

func TestExplainIsNeverGreenerThanTheTruth(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	u, tenant := rig.NewUser(rig.NewID()), rig.NewID()
	card := r.AddCard(tenant, u.ID, rig.NewPhone())
	assert.Equal(t, "absent absent", verdicts(r, rig.NewID(), nil))
	r.Save(u)
	assert.Equal(t, "behind missing", verdicts(r, u.ID, nil), "the outbox has not published")
	replica := r.Start()
	u = step(r, u)
	assert.Equal(t, "right right", verdicts(r, "\u200b{"+u.ID+"} ", nil))
	assert.Equal(t, "unverified", verdicts(r, u.ID, rig.Env{"ONLY": "crm", "IDENTITY_DSN": ""}))
	text := r.MustRun("explain", u.ID)
	assert.Contains(t, text, card+", version 1 Ю*** Щ*** +7***"+u.Phone[8:])
	assert.NotContains(t, text, u.Last)
	assert.Equal(t, 2, r.Run("explain", "Щукина").Code)

	r.Exec("update crm.clients set last_name = 'Правленая' where id = $1", card)
	r.MustEngine(http.MethodDelete, "/"+r.Alias+"/_doc/"+u.ID+"?routing="+u.Company, "")
	assert.Equal(t, "wrong missing", verdicts(r, u.ID, nil))
	assert.Equal(t, "wrong", verdicts(r, u.ID, rig.Env{"ONLY": "crm", "IDENTITY_DSN": ""}), "the row's own event stands in for the source")

	taken := rig.NewPhone()
	holder := r.AddCard(tenant, "", taken)
	u = step(r, u.WithPhone(taken))
	assert.Equal(t, "conflict right", verdicts(r, u.ID, nil))
	assert.Contains(t, r.Run("explain", u.ID).Stdout, "since card "+holder)

	u = u.WithPhone("none")
	r.Publish(u)
	r.Settle()
	assert.Equal(t, "refused right", verdicts(r, u.ID, nil))
	u = step(r, u.WithPhone(rig.NewPhone()))
	assert.Equal(t, "right right", verdicts(r, u.ID, nil))
	assert.Equal(t, "right unknown", verdicts(r, u.ID, rig.Env{"ES_ALIAS": r.Alias + "-absent"}))

	assert.Equal(t, "unknown right", verdicts(r, u.ID, rig.Env{"CRM_CLIENTS_TABLE": "crm.absent"}))

	replica.Terminate()
	r.Send(u.Renamed("Орлова"))
	assert.Equal(t, "behind behind", verdicts(r, u.ID, nil))
	assert.Contains(t, r.Run("explain", u.ID).Stdout, "Start a replica")
}

func TestDeadLettersCanBeWorkedToZero(t *testing.T) {
	r, _ := running(t, rig.CRMOnly)
	company := rig.NewID()
	corrected, overtaken, left := rig.NewUserOn(0, company), rig.NewUserOn(0, company), rig.NewUserOn(0, company)
	listed := func() string { return r.MustRun("dlq", "list") }
	r.Send(overtaken.Renamed("Орлова").WithPhone("none"), overtaken, left.WithPhone("none"), corrected.WithPhone("none"))
	r.Produce(withValue([]byte("?"))(left))
	r.Settle(r.CRMGroup)
	require.Contains(t, listed(), corrected.ID)

	r.Send(corrected.Renamed("Орлова").Renamed("Белова"))
	r.Await("the corrected letter closes itself", func() bool { return len(rig.Report[[]struct{}](r, "dlq", "list")) == 3 })
	assert.NotContains(t, listed(), corrected.ID)
	assert.Contains(t, listed(), overtaken.ID, "a later event with a lower Version corrects nothing")

	assert.Contains(t, r.MustRun("dlq", "dismiss", "--dry-run"), "crm: 3 would be dismissed")
	assert.Contains(t, r.MustRun("dlq", "dismiss", "--code", "invalid_phone", "--user", left.ID), "crm: 1 dismissed")
	assert.Contains(t, r.MustRun("dlq", "dismiss"), "crm: 2 dismissed")
	r.Settle(r.CRMGroup)
	assert.Contains(t, listed(), "No dead letters")
	assert.Len(t, r.DeadLetters(r.CRMGroup), 4, "they stay in their topic, and a dismissal makes none")
}
